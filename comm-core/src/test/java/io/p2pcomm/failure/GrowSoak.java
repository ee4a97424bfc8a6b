package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.CommException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.failure.Soak.Count;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.StringJoiner;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One job of the soak that keeps losing ranks and growing back. Its ranks run a training program's loop by themselves, and
 * write each group that they have worked in to a diary. Two groups of the same epoch would be a split brain.
 */
@SuppressWarnings("EnumOrdinal") // Only to vary the settings.
final class GrowSoak {
    static final int RANKS = 4;
    private static final int ROUNDS = 10;
    private static final Duration PEER_TIMEOUT = Duration.ofSeconds(3);
    private static final String STRUCK = "struck";

    private final Soak soak;
    private final SplittableRandom random;
    private final Path folder;
    private final Setup setup;
    private final String kind;
    private final Map<ProcessRank, Call<Void>> running = new LinkedHashMap<>();
    private final Map<ProcessRank, Integer> givenRanks = new HashMap<>();
    private final StringJoiner story = new StringJoiner(", ");
    private String place;

    GrowSoak(Soak soak, long seed) throws IOException {
        this.soak = soak;
        this.random = new SplittableRandom(seed);
        this.folder = Files.createTempDirectory("p2pcomm-soak");
        this.kind = List.of("launcher", "address", "folder").get((int) (seed % 3));
        Link link = Link.values()[(int) (seed / 3 % 3)];
        boolean encrypted = !kind.equals("launcher") && random.nextBoolean();
        this.setup = link.setup()
                .and(builder ->
                        builder.peerTimeout(PEER_TIMEOUT).encrypt(encrypted).networkInterface("127.0.0.1"));
        story.add("seed " + seed).add(kind).add(link + (encrypted ? " with TLS" : ""));
    }

    void run() throws IOException, InterruptedException {
        try (RendezvousServer server =
                kind.equals("launcher") ? RendezvousServer.start("127.0.0.1", 0, RANKS, Setup.SECRET) : null) {
            // Below the ports that the kernel gives out, as the address lies vacant at times.
            place = server != null
                    ? "127.0.0.1:" + server.port()
                    : kind.equals("folder")
                            ? folder.resolve("meet").toString()
                            : "127.0.0.1:" + random.nextInt(10_000, 20_000);
            IntStream.range(0, RANKS).forEach(rank -> start(ProcessRank.take(), rank));
            awaitGroup(RANKS);
            for (int round = 0; round < ROUNDS; round++) {
                loseAndRegain();
            }
            Files.createFile(folder.resolve("stop"));
            for (ProcessRank rank : List.copyOf(running.keySet())) {
                running.get(rank).get();
                retire(rank);
            }
            checkDiaries();
        } finally {
            running.keySet().forEach(ProcessRank::kill);
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder())
                        .forEach(file -> file.toFile().delete());
            }
        }
    }

    private void loseAndRegain() throws IOException, InterruptedException {
        Thread.sleep(random.nextInt(50));
        ProcessRank victim = anyMember();
        boolean freezes = random.nextInt(4) == 0;
        story.add((freezes ? "freezes " : "kills ") + givenRanks.get(victim));
        if (freezes) {
            victim.stop();
        }
        int vacant = remove(victim, freezes);
        if (random.nextInt(3) == 0) {
            vacant = strikeDuringGrow(vacant);
        }
        start(ProcessRank.take(), vacant);
        awaitGroup(RANKS);
        soak.add(Count.GROWTHS, 1);
    }

    /** Strikes a member or the newcomer, and returns the rank that is vacant afterwards. */
    private int strikeDuringGrow(int vacant) throws IOException {
        ProcessRank newcomer = ProcessRank.take();
        ProcessRank victim = random.nextBoolean() ? newcomer : anyMember();
        boolean freezes = random.nextInt(4) == 0;
        story.add("in grow() " + (freezes ? "freezes " : "kills ")
                + (victim == newcomer ? "the newcomer" : givenRanks.get(victim)));
        String where = victim == newcomer
                ? "PeerListener.connect"
                : List.of("Growing.admit", "Wiring.negotiate", "Growing.meet", "Growing.decide")
                        .get(random.nextInt(4));
        int delayMicros = random.nextInt(victim == newcomer ? 150_000 : 3000);
        Path order = Files.writeString(
                folder.resolve("draft"), where + " " + (freezes ? Posix.SIGSTOP : Posix.SIGKILL) + " " + delayMicros);
        Files.move(order, folder.resolve(victim.pid() + ".order"));
        Job.await(() -> victim == newcomer || !Files.exists(folder.resolve(victim.pid() + ".order")));
        start(newcomer, vacant);
        Job.await(() -> diary(victim.pid()).contains(STRUCK));
        soak.add(Count.FAULTS_DURING_A_GROW, 1);
        if (freezes) {
            victim.awaitStop();
        }
        return remove(victim, freezes);
    }

    /** Waits until the others work without a rank, and returns the number that it was started with. */
    private int remove(ProcessRank victim, boolean frozen) {
        soak.add(frozen ? Count.FREEZES : Count.KILLS, 1);
        Call<Void> work = running.remove(victim);
        if (!frozen) {
            victim.kill();
            return givenRanks.get(victim);
        }
        // A frozen process may hold the rendezvous, so a newcomer need not be in yet.
        long since = latestEpoch();
        boolean wasMember = latestGroup(victim).isPresent();
        if (wasMember) {
            Job.await(() -> running.keySet().stream()
                    .anyMatch(rank -> latestGroup(rank)
                            .filter(group -> group.epoch >= since && !group.pids.contains(victim.pid()))
                            .isPresent()));
        }
        if (wasMember && random.nextBoolean()) {
            story.add("wakes it");
            victim.resume();
            work.fails(CommException.class, "given up on this one");
            retire(victim);
        } else {
            LockSupport.parkNanos(wasMember ? 0 : random.nextLong(2 * PEER_TIMEOUT.toNanos()));
            victim.kill();
        }
        return givenRanks.get(victim);
    }

    private ProcessRank anyMember() {
        return List.copyOf(running.keySet()).get(random.nextInt(running.size()));
    }

    private void retire(ProcessRank rank) {
        running.remove(rank);
        soak.add(Count.CHECKED_CALLS, rank.ask(seat -> seat.checkedCalls).get());
        rank.run(Seat::clear);
        Holdings held = rank.ask(_ -> Holdings.settled()).get();
        if (!held.isNothing()) {
            soak.add(Count.LEAKS, 1);
            story.add("LEAKED " + held);
        }
        rank.kill();
    }

    private void start(ProcessRank rank, int givenRank) {
        String where = place;
        String files = folder.toString();
        Setup options = setup;
        givenRanks.put(rank, givenRank);
        running.put(rank, rank.start(seat -> {
            Path diaries = Path.of(files);
            obeyOrder(diaries);
            Rendezvous rendezvous = where.startsWith("/") ? Rendezvous.inFolder(Path.of(where)) : Rendezvous.at(where);
            seat.use(P2PComm.join(rendezvous, givenRank, RANKS, options.options()));
            work(seat, diaries);
        }));
    }

    private static void work(Seat seat, Path folder) throws IOException {
        long epoch = 0;
        while (true) {
            try {
                P2PComm comm = seat.comm();
                epoch = comm.allreduce(epoch, ReduceOp.MAX) + 1;
                long[] pids = comm.allgather(ProcessHandle.current().pid());
                // Once this is through, every member has the new epoch.
                comm.barrier();
                note(
                        folder,
                        epoch + " "
                                + Arrays.stream(pids).mapToObj(Long::toString).collect(Collectors.joining(" ")));
                for (long step = 0; seat.comm() == comm; step++) {
                    obeyOrder(folder);
                    Traffic.random(comm, epoch * 1_000_003 + step);
                    seat.checkedCalls++;
                    if (comm.allreduce(Files.exists(folder.resolve("stop")) ? 1L : 0L, ReduceOp.MAX) == 1) {
                        seat.shutDown();
                        return;
                    }
                    comm.grow().ifPresent(seat::moveTo);
                    LockSupport.parkNanos(10_000_000);
                }
            } catch (PeerFailedException _) {
                seat.moveTo(seat.comm().shrink());
            }
        }
    }

    private static void obeyOrder(Path folder) throws IOException {
        Path order = folder.resolve(ProcessHandle.current().pid() + ".order");
        if (Files.exists(order)) {
            String[] words = Files.readString(order).split(" ", -1);
            strikeIn(words[0], Integer.parseInt(words[1]), Integer.parseInt(words[2]), () -> note(folder, STRUCK));
            Files.delete(order);
        }
    }

    /** Has this process signal itself a moment after the calling thread has been seen in a method, or else just after a grow. */
    static void strikeIn(String method, int signal, int delayMicros, Runnable lastWords) {
        Thread watched = Thread.currentThread();
        Thread.ofPlatform().daemon().start(() -> {
            for (boolean wasGrowing = false; ; LockSupport.parkNanos(200_000)) {
                String stack = Arrays.toString(watched.getStackTrace());
                if (stack.contains(method) || (wasGrowing && !stack.contains("Growing.admit"))) {
                    break;
                }
                wasGrowing = stack.contains("Growing.admit");
            }
            LockSupport.parkNanos(1000L * delayMicros);
            lastWords.run();
            Posix.raise(signal);
        });
    }

    private static void note(Path folder, String line) {
        try {
            Path diary = folder.resolve(ProcessHandle.current().pid() + ".diary");
            Files.writeString(diary, line + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private record Group(long epoch, List<Long> pids) {
        static Group parse(String line) {
            List<Long> numbers =
                    Arrays.stream(line.split(" ", -1)).map(Long::valueOf).toList();
            return new Group(numbers.getFirst(), numbers.subList(1, numbers.size()));
        }
    }

    private List<String> diary(long pid) {
        try {
            Path diary = folder.resolve(pid + ".diary");
            return Files.exists(diary) ? Files.readAllLines(diary) : List.of();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private List<Group> groupsOf(ProcessRank rank) {
        return diary(rank.pid()).stream()
                .filter(line -> !line.equals(STRUCK))
                .map(Group::parse)
                .toList();
    }

    private Optional<Group> latestGroup(ProcessRank rank) {
        return groupsOf(rank).stream().reduce((_, later) -> later);
    }

    private long latestEpoch() {
        return running.keySet().stream()
                .flatMap(rank -> latestGroup(rank).stream())
                .mapToLong(Group::epoch)
                .max()
                .orElse(0);
    }

    private void awaitGroup(int size) {
        Set<Long> pids = running.keySet().stream().map(ProcessRank::pid).collect(Collectors.toSet());
        assertEquals(size, pids.size());
        Job.await(() -> {
            running.values().stream().filter(Call::isDone).forEach(Call::get);
            return running.keySet().stream()
                    .allMatch(rank -> latestGroup(rank)
                            .filter(group -> Set.copyOf(group.pids).equals(pids))
                            .isPresent());
        });
    }

    private void checkDiaries() {
        Map<Long, Group> byEpoch = new HashMap<>();
        for (ProcessRank rank : givenRanks.keySet()) {
            for (Group group : groupsOf(rank)) {
                if (!group.equals(byEpoch.computeIfAbsent(group.epoch, _ -> group))) {
                    soak.add(Count.SPLIT_BRAINS, 1);
                    story.add("SPLIT BRAIN " + group + " and " + byEpoch.get(group.epoch));
                }
            }
        }
    }

    @Override
    public String toString() {
        return story.toString();
    }
}
