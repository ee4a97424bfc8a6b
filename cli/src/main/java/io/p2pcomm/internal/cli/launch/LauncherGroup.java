package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.launcher.LaunchedRank;
import io.p2pcomm.internal.launcher.LauncherMesh;
import io.p2pcomm.internal.launcher.LauncherMessage;
import io.p2pcomm.internal.launcher.LauncherMessage.Subject;
import java.nio.ByteBuffer;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The launchers of a job's hosts, for one attempt. Before any rank starts they meet at the master's address, and tell each other
 * how many ranks they have. They stay connected to pass on what becomes of their ranks, and so that all of them end one attempt
 * before any begins the next. One that is lost takes only its own host's ranks with it. One thread makes all calls but
 * {@link #testify}.
 */
final class LauncherGroup implements AutoCloseable {
    /**
     * This host's share of an attempt.
     *
     * @param restartCount the highest that any launcher has, since one that was itself restarted begins at 0
     * @param runId drawn at random for this attempt, and alike on all hosts
     */
    record Share(int firstRank, int worldSize, int restartCount, long runId) {}

    /** What a launcher says of itself when they meet. The lot is a random number. */
    private record Card(int ranks, int maxRestarts, int restartCount, long lot) {
        byte[] encode() {
            return ByteBuffer.allocate(3 * Integer.BYTES + Long.BYTES)
                    .putInt(ranks)
                    .putInt(maxRestarts)
                    .putInt(restartCount)
                    .putLong(lot)
                    .array();
        }

        static Card decode(byte[] bytes) {
            ByteBuffer in = ByteBuffer.wrap(bytes);
            return new Card(in.getInt(), in.getInt(), in.getInt(), in.getLong());
        }
    }

    private static final Duration POLL = Duration.ofMillis(20);

    private final List<Card> cards;
    private final Share share;

    /** Null on a single host. */
    private final @Nullable LauncherMesh mesh;

    private boolean hasMembers = true;

    // What the others have said. The mesh's thread writes these.
    private final Queue<LaunchedRank> leftBehind = new ConcurrentLinkedQueue<>();
    private final Set<Integer> hostsWithoutMembers = ConcurrentHashMap.newKeySet();
    private final Map<Integer, Long> tallies = new ConcurrentHashMap<>();
    private volatile boolean alarmed;
    private volatile boolean finishedElsewhere;
    private volatile Consumer<LauncherMessage> onTestimony = _ -> {};

    private LauncherGroup(List<Card> cards, int host, @Nullable LauncherMesh mesh) {
        this.cards = cards;
        this.mesh = mesh;
        this.share = new Share(
                cards.stream().limit(host).mapToInt(Card::ranks).sum(),
                cards.stream().mapToInt(Card::ranks).sum(),
                cards.stream().mapToInt(Card::restartCount).max().orElseThrow(),
                cards.getFirst().lot);
    }

    /** Waits for the other hosts' launchers, up to the init timeout. */
    static LauncherGroup meet(Placement placement, FailurePolicy policy, int restartCount, String secret) {
        Card own = new Card(placement.ranks(), policy.maxRestarts(), restartCount, new SecureRandom().nextLong());
        if (placement.hosts() == 1) {
            return new LauncherGroup(List.of(own), 0, null);
        }
        LauncherMesh mesh = connect(placement, secret, own);
        List<Card> cards = mesh.cards().stream().map(Card::decode).toList();
        LauncherGroup group = new LauncherGroup(cards, placement.host(), mesh);
        mesh.start(group::onMessage);
        for (int host = 1; host < cards.size(); host++) {
            if (cards.get(host).maxRestarts != cards.getFirst().maxRestarts) {
                group.close();
                throw new IllegalArgumentException("--max-restarts has to be the same on all hosts, but is "
                        + cards.getFirst().maxRestarts + " on host 0 and " + cards.get(host).maxRestarts + " on host "
                        + host);
            }
        }
        return group;
    }

    /** The job id keeps launchers from being taken for ranks. */
    private static LauncherMesh connect(Placement placement, String secret, Card own) {
        CommOptions options = CommOptions.builder()
                .secret(secret)
                .jobId(System.getenv().getOrDefault("P2PCOMM_JOB_ID", "").strip() + " launchers")
                .build();
        try {
            Rendezvous master = Rendezvous.at(placement.masterAddress(placement.masterPort()));
            return new LauncherMesh(master, placement.host(), placement.hosts(), options, own.encode());
        } catch (CommException e) {
            throw new CommException(
                    "the " + placement.hosts() + " launchers, each with its --node-rank as its rank, could not meet: "
                            + e.getMessage(),
                    e);
        }
    }

    private void onMessage(LauncherMessage message, int host) {
        switch (message.subject()) {
            case ENDED -> onTestimony.accept(message);
            case LEFT_BEHIND -> leftBehind.addAll(message.ranks());
            case ALARM -> alarmed = true;
            case FINISHED -> finishedElsewhere = true;
            case TALLY -> tallies.put(host, message.number());
            case MEMBERS -> {
                if (message.number() == 0) {
                    hostsWithoutMembers.add(host);
                } else {
                    hostsWithoutMembers.remove(host);
                }
            }
            default -> {}
        }
    }

    private void tellOthers(LauncherMessage message) {
        if (mesh != null) {
            mesh.tellAll(message);
        }
    }

    private List<Integer> hostsInTouch() {
        return mesh == null ? List.of() : mesh.hostsInTouch();
    }

    Share share() {
        return share;
    }

    /** Sets who gets every launcher's word that a rank has ended, this one's too. Any thread may then call it. */
    void passTestimonyTo(Consumer<LauncherMessage> localRanks) {
        onTestimony = localRanks;
    }

    /** Gives this launcher's word that one of its ranks has ended, for the ranks of all hosts. Any thread may call. */
    void testify(LauncherMessage ended) {
        onTestimony.accept(ended);
        tellOthers(ended);
    }

    /** Whether there is a restart left, and another launcher has reported a failure or is gone. */
    boolean failedElsewhere() {
        return share.restartCount < cards.getFirst().maxRestarts
                && (alarmed || hostsInTouch().size() < cards.size() - 1);
    }

    /** Has the other launchers end their ranks, which may not have joined yet and so would not notice. */
    void reportFailure() {
        tellOthers(LauncherMessage.of(Subject.ALARM, 0));
    }

    /** Says that a rank has finished the job, so that replacements need wait no longer. */
    void reportFinish() {
        tellOthers(LauncherMessage.of(Subject.FINISHED, 0));
    }

    boolean finishedElsewhere() {
        return finishedElsewhere;
    }

    void reportLeftBehind(LaunchedRank process) {
        tellOthers(LauncherMessage.of(Subject.LEFT_BEHIND, List.of(process)));
    }

    /** Returns the next process that ranks of other hosts have shrunk away from. */
    @Nullable
    LaunchedRank nextLeftBehind() {
        return leftBehind.poll();
    }

    /** Says whether this host has a rank that could take a newcomer in, if that has changed. */
    void reportMembers(boolean any) {
        if (any != hasMembers) {
            hasMembers = any;
            tellOthers(LauncherMessage.of(Subject.MEMBERS, any ? 1 : 0));
        }
    }

    boolean othersMayHaveMembers() {
        return !hostsWithoutMembers.containsAll(hostsInTouch());
    }

    /** Whether there are other hosts, and all of their ranks have ended or are out of reach. */
    boolean othersHaveEnded() {
        return mesh != null && tallies.keySet().containsAll(hostsInTouch());
    }

    /** Waits until the ranks of all hosts have ended, and returns on how many it holds. A lost launcher makes it -1. */
    long count(boolean holdsHere) throws InterruptedException {
        long own = holdsHere ? 1 : 0;
        tellOthers(LauncherMessage.of(Subject.TALLY, own));
        while (!tallies.keySet().containsAll(hostsInTouch())) {
            Thread.sleep(POLL);
        }
        return tallies.size() < cards.size() - 1
                ? -1
                : own + tallies.values().stream().mapToLong(Long::longValue).sum();
    }

    @Override
    public void close() {
        if (mesh != null) {
            mesh.close();
        }
    }
}
