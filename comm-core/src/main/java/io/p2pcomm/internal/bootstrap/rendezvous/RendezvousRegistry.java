package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.mesh.HandshakeAcceptor;
import io.p2pcomm.internal.bootstrap.mesh.HandshakeResult;
import io.p2pcomm.internal.bootstrap.mesh.Hello;
import io.p2pcomm.internal.bootstrap.mesh.PeerAddress;
import io.p2pcomm.internal.bootstrap.mesh.Signer;
import io.p2pcomm.internal.transport.tcp.Connection;
import io.p2pcomm.internal.transport.tcp.Listener;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The server's side of the rendezvous: it collects an address from every rank of a job, and then sends each rank the
 * table of them all. An address is kept only as long as its rank's connection, and a job is forgotten once it has its
 * table, so nothing from one attempt can reach the next. Runs on the {@link RendezvousServer}'s thread.
 *
 * <p>While members of a running job watch, ranks of that job are newcomers, whatever rank and size they give. They get no table
 * of their own, but wait until a member sends one with them in it.
 */
final class RendezvousRegistry implements HandshakeAcceptor.Admission, AutoCloseable {
    /**
     * What a server is for.
     *
     * @param onlyJob null for any job that has the secret
     * @param oneHost whether it listens on loopback alone
     * @param ofMember whether a member of the running job hosts it
     */
    record Purpose(int worldSize, @Nullable String onlyJob, boolean oneHost, boolean ofMember) {}

    private final HandshakeAcceptor acceptor;
    private final Purpose purpose;
    private final int worldSize;
    private final Map<String, Gathering> jobs = new HashMap<>();
    /** Ranks that have been sent the table. They hang up first, so that it is sure to have arrived. */
    private final List<Connection> served = new ArrayList<>();

    /** The ranks that have connected since the last table, for saying who is missing. */
    private final BitSet seen = new BitSet();

    private volatile boolean servesOnce;
    private boolean hasServed;

    private static final class Visitor {
        final Hello hello;
        final Connection connection;

        /** A rank's own address; for a member, the newcomers' as it last heard them. */
        String address = "";

        Visitor(Hello hello, Connection connection) {
            this.hello = hello;
            this.connection = connection;
        }

        void tell(char kind, String text) {
            connection.send(new RendezvousMessage(kind, text).encode());
        }
    }

    RendezvousRegistry(Listener listener, Signer signer, Purpose purpose) {
        this.purpose = purpose;
        this.worldSize = purpose.worldSize;
        this.acceptor = new HandshakeAcceptor(listener, signer, worldSize, this);
    }

    /** Any thread may call. */
    void serveOnce() {
        servesOnce = true;
    }

    /** Handles whatever has arrived since the last call. */
    void advance() {
        served.stream().filter(Connection::ended).forEach(Connection::close);
        served.removeIf(Connection::ended);
        jobs.values().forEach(Gathering::serve);
        jobs.values().removeIf(job -> job.ranks.isEmpty() && job.members.isEmpty());
        acceptor.advance(System.nanoTime());
    }

    @Override
    public HandshakeResult judge(Hello hello) {
        String job = Objects.requireNonNullElse(purpose.onlyJob, hello.job());
        Gathering gathering = jobs.getOrDefault(job, new Gathering());
        if (hello.to() == Hello.RENDEZVOUS && (hello.from() == Hello.MEMBER || gathering.isRunning())) {
            return job.equals(hello.job()) ? HandshakeResult.WELCOME : HandshakeResult.OTHER_JOB;
        }
        HandshakeResult result = hello.judgedBy(Hello.RENDEZVOUS, worldSize, job);
        return result == HandshakeResult.WELCOME && gathering.byRank().containsKey(hello.from())
                ? HandshakeResult.RANK_TAKEN
                : result;
    }

    @Override
    public void admit(Hello hello, Connection connection) {
        Gathering job = jobs.computeIfAbsent(hello.job(), _ -> new Gathering());
        Visitor visitor = new Visitor(hello, connection);
        if (hello.from() == Hello.MEMBER) {
            job.members.add(visitor);
        } else {
            seen.set(Math.clamp(hello.from(), 0, worldSize));
            job.ranks.add(visitor);
        }
        visitor.tell(purpose.oneHost ? RendezvousMessage.ONE_HOST : RendezvousMessage.ANY_HOST, "");
    }

    @Override
    public void close() {
        acceptor.close();
        jobs.values().forEach(job -> tellAll(job.ranks, RendezvousMessage.MISSING, job.describeMissing()));
    }

    private static void tellAll(Collection<Visitor> visitors, char kind, String text) {
        Connection.sendToAll(
                visitors.stream().map(visitor -> visitor.connection).toList(),
                new RendezvousMessage(kind, text).encode());
    }

    /** Those who are here for one job. */
    private final class Gathering {
        final List<Visitor> ranks = new ArrayList<>();
        final List<Visitor> members = new ArrayList<>();

        boolean isRunning() {
            return purpose.ofMember || (servesOnce && hasServed) || !members.isEmpty();
        }

        /** The ranks that could make a new job. */
        Map<Integer, Visitor> byRank() {
            Map<Integer, Visitor> byRank = new TreeMap<>();
            ranks.stream()
                    .filter(rank -> rank.hello.worldSize() == worldSize)
                    .forEach(rank -> byRank.putIfAbsent(rank.hello.from(), rank));
            return byRank;
        }

        void serve() {
            ranks.removeAll(ranks.stream().filter(rank -> !readFrom(rank)).toList());
            members.removeIf(member -> !readFrom(member));
            if (isRunning()) {
                String waiting =
                        addressesOf(ranks.stream().limit(Ranks.LARGEST_WORLD).toList());
                members.stream()
                        .filter(member -> !member.address.equals(waiting))
                        .forEach(member -> {
                            member.address = waiting;
                            member.tell(RendezvousMessage.WAITING, waiting);
                        });
            } else if (ranks.size() >= worldSize && missingRanks().isEmpty()) {
                Collection<Visitor> job = byRank().values();
                sendOff(job, RendezvousMessage.TABLE, addressesOf(job));
                seen.clear();
                hasServed = true;
            }
        }

        private static String addressesOf(Collection<Visitor> visitors) {
            return visitors.stream()
                    .map(rank -> rank.address)
                    .filter(address -> !address.isEmpty())
                    .collect(Collectors.joining("\n"));
        }

        private void sendOff(Collection<Visitor> chosen, char kind, String table) {
            tellAll(chosen, kind, table);
            chosen.forEach(rank -> served.add(rank.connection));
            ranks.removeAll(chosen);
        }

        /** Returns whether the visitor is still there. */
        private boolean readFrom(Visitor visitor) {
            boolean member = visitor.hello.from() == Hello.MEMBER;
            int limitBytes = member ? RendezvousMessage.TABLE_LIMIT_BYTES : 1 + PeerAddress.LIMIT_BYTES;
            try {
                for (byte[] bytes; (bytes = visitor.connection.receive(limitBytes)) != null; ) {
                    if (member) {
                        onMembersWord(visitor, RendezvousMessage.decode(bytes));
                    } else {
                        onRanksWord(visitor, RendezvousMessage.decode(bytes));
                    }
                }
                if (!visitor.connection.ended()) {
                    return true;
                }
            } catch (ProtocolException e) {
                acceptor.refusals()
                        .addStranger(
                                "a connection from " + visitor.connection.remoteHost(), "it sent " + e.getMessage());
            }
            visitor.connection.close();
            return false;
        }

        private void onRanksWord(Visitor rank, RendezvousMessage message) throws ProtocolException {
            switch (message.kind()) {
                case RendezvousMessage.ADDRESS -> rank.address = message.text();
                case RendezvousMessage.MISSING -> rank.tell(RendezvousMessage.MISSING, describeMissing());
                default -> throw new ProtocolException("a message of no known kind");
            }
        }

        private void onMembersWord(Visitor member, RendezvousMessage message) throws ProtocolException {
            switch (message.kind()) {
                case RendezvousMessage.WAITING -> member.tell(RendezvousMessage.WAITING, member.address);
                case RendezvousMessage.ADMITTED -> {
                    Set<String> nonces =
                            message.text().lines().map(PeerAddress::nonceIn).collect(Collectors.toSet());
                    List<Visitor> chosen = ranks.stream()
                            .filter(rank -> nonces.contains(PeerAddress.nonceIn(rank.address)))
                            .toList();
                    sendOff(chosen, RendezvousMessage.ADMITTED, message.text());
                }
                default -> throw new ProtocolException("a message of no known kind");
            }
        }

        private List<Integer> missingRanks() {
            Map<Integer, Visitor> here = byRank();
            return IntStream.range(0, worldSize)
                    .filter(rank ->
                            !here.containsKey(rank) || here.get(rank).address.isEmpty())
                    .boxed()
                    .toList();
        }

        String describeMissing() {
            if (isRunning()) {
                return "the job that is running there to take it in by grow()";
            }
            List<Integer> missing = missingRanks();
            // Ranks that came and left were probably waiting for those that never came.
            List<Integer> absent =
                    missing.stream().filter(rank -> !seen.get(rank)).toList();
            String who = absent.isEmpty() ? Ranks.list(missing) + ", which came and left" : Ranks.list(absent);
            return who + acceptor.refusals().clauses();
        }
    }
}
