package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.Request;
import io.p2pcomm.testing.Ports;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.lang.foreign.Arena;
import java.lang.ref.WeakReference;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Takes every way of making and ending a communicator round a hundred times, in a JVM of its own, and finds heap, threads,
 * descriptors and mappings flat. Each round leaves the program with what may outlive a communicator: finished requests
 * and closed buffers.
 */
@Tag("slow")
class LeakTest {
    private static final int WARM_UP_ROUNDS = 20;
    private static final int ROUNDS = 100;

    /** What the program itself keeps of a round is about 2 KiB. The smallest group would add several, and an engine 200. */
    private static final int BYTES_PER_ROUND = 3 << 10;

    enum Way {
        IN_MEMORY,
        SHARED_MEMORY,
        TCP,
        TRACED,
        ABORTED,
        PEER_LIST,
        ADDRESS,
        FOLDER,
        ALONE,
        TIMED_OUT,
        SPLIT,
        SUBSET_FENCE,
        SHRINK,
        GROW
    }

    private record Usage(long heapBytes, int threads, int descriptors, int mappings) implements Serializable {
        static Usage now() throws InterruptedException {
            // Closed groups go at the next tick, and class loaders' libraries after a collection.
            for (int i = 0; i < 3; i++) {
                Thread.sleep(150);
                System.gc();
            }
            long heap =
                    Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
            Holdings held = Holdings.now();
            return new Usage(
                    heap,
                    held.threads().size(),
                    new File("/proc/self/fd").list().length,
                    held.mappings().size());
        }
    }

    @ParameterizedTest
    @EnumSource
    void aHundredRoundsLeaveNothing(Way way, @TempDir Path folder) throws IOException {
        List<String> addresses = Ports.reserveAddresses(2);
        String files = folder.toString();
        List<Usage> usage = inOwnJvm(_ -> new Rounds(addresses, Path.of(files)).run(way));
        Usage before = usage.getFirst();
        Usage after = usage.getLast();
        assertEquals(
                List.of(before.threads, before.descriptors, before.mappings),
                List.of(after.threads, after.descriptors, after.mappings));
        long bytes = (after.heapBytes - before.heapBytes) / ROUNDS;
        assertTrue(bytes < BYTES_PER_ROUND, "each round kept " + bytes + " bytes");
    }

    @Test
    void anApplicationThatIsRedeployedLeavesNothing() {
        List<Long> left = inOwnJvm(_ -> {
            var _ = deploy();
            int descriptors = Usage.now().descriptors;
            List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
            while (loaders.size() < 4) {
                loaders.add(deploy());
            }
            long moreDescriptors = (long) Usage.now().descriptors - descriptors;
            long libraries = Files.readAllLines(Path.of("/proc/self/maps")).stream()
                    .filter(line -> line.contains("libp2pcomm"))
                    .count();
            return List.of(loaders.stream().filter(each -> each.get() != null).count(), moreDescriptors, libraries);
        });
        assertEquals(List.of(0L, 0L, 0L), left);
    }

    private static <T> T inOwnJvm(Rank.Query<T> query) {
        // Soft references, and Netty's listener for flight recordings, would hold each class loader. A thread's
        // allocation
        // buffer, or dead space that the collector leaves, would count as used heap.
        ProcessRank jvm = ProcessRank.special(
                List.of(),
                "-XX:SoftRefLRUPolicyMSPerMB=0",
                "-XX:MarkSweepDeadRatio=0",
                "-XX:-UseTLAB",
                "-Dio.netty.jfr.enabled=false");
        try {
            return jvm.ask(query).get();
        } finally {
            jvm.dismiss();
        }
    }

    /** Runs a job with a copy of the library, from a thread that ends, as an application server's do. */
    private static WeakReference<ClassLoader> deploy() throws Exception {
        List<URL> jars = new ArrayList<>();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
            jars.add(Path.of(entry).toUri().toURL());
        }
        try (URLClassLoader loader =
                new URLClassLoader(jars.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
            Class<?> network = loader.loadClass(LocalJob.Network.class.getName());
            Class<?> body = loader.loadClass(LocalJob.Body.class.getName());
            Object barrier = Proxy.newProxyInstance(
                    loader,
                    new Class<?>[] {body},
                    (_, _, comm) -> comm[0].getClass().getMethod("barrier").invoke(comm[0]));
            onThread(() -> loader.loadClass(LocalJob.class.getName())
                            .getMethod("run", int.class, network, body)
                            .invoke(null, 2, network.getField("LOOPBACK").get(null), barrier))
                    .get();
            return new WeakReference<>(loader);
        }
    }

    private static <T> FutureTask<T> onThread(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread.ofPlatform().daemon().start(task);
        return task;
    }

    private interface Round {
        void run(int number) throws Exception;
    }

    private static final class Rounds {
        private final List<String> addresses;
        private final Path folder;
        private final CommOptions options = Link.SHM
                .setup()
                .and(builder -> builder.networkInterface("127.0.0.1"))
                .options();
        private final List<Object> kept = Collections.synchronizedList(new ArrayList<>());
        private final List<Usage> usage = new ArrayList<>();

        /** The program's own memory, which outlives every communicator. */
        private final CommBuffer lasting = CommBuffer.of(Arena.ofShared().allocate(8), DataType.INT64);

        Rounds(List<String> addresses, Path folder) {
            this.addresses = addresses;
            this.folder = folder;
        }

        List<Usage> run(Way way) throws Exception {
            Rendezvous address = Rendezvous.at(addresses.getFirst());
            CommOptions tcp = Link.TCP.setup().options();
            CommOptions traced = options.toBuilder().trace(folder).build();
            CommOptions hasty =
                    options.toBuilder().initTimeout(Duration.ofMillis(10)).build();
            switch (way) {
                case IN_MEMORY -> repeat(_ -> LocalJob.run(2, LocalJob.Network.IN_MEMORY, this::use));
                case SHARED_MEMORY -> repeat(_ -> LocalJob.run(2, LocalJob.Network.LOOPBACK, options, this::use));
                case TCP -> repeat(_ -> LocalJob.run(2, LocalJob.Network.LOOPBACK, tcp, this::use));
                case TRACED -> repeat(_ -> LocalJob.run(2, LocalJob.Network.LOOPBACK, traced, this::use));
                case ABORTED -> repeat(_ -> LocalJob.run(2, LocalJob.Network.LOOPBACK, options, this::abort));
                case PEER_LIST -> repeat(_ -> both(this::fromPeerList));
                case ADDRESS -> repeat(_ -> both(rank -> P2PComm.join(address, rank, 2, options)));
                case FOLDER -> repeat(_ -> both(rank -> P2PComm.join(Rendezvous.inFolder(folder), rank, 2, options)));
                case ALONE -> repeat(_ -> useAndClose(P2PComm.fromEnvironment(options)));
                case TIMED_OUT ->
                    repeat(_ -> assertThrows(CommException.class, () -> P2PComm.join(address, 0, 2, hasty)));
                case SPLIT -> inJob(2, comm -> repeat(comm, _ -> split(comm)));
                case SUBSET_FENCE -> inJob(10, comm -> repeat(comm, round -> fence(comm, round)));
                case SHRINK -> inJob(2, this::shrink);
                case GROW -> grow(address, traced);
            }
            return usage;
        }

        private void repeat(Round round) throws Exception {
            for (int number = 1; number <= WARM_UP_ROUNDS + ROUNDS; number++) {
                round.run(number);
                if (isMeasured(number)) {
                    usage.add(Usage.now());
                }
            }
        }

        private void repeat(P2PComm comm, Round round) throws Exception {
            for (int number = 1; number <= WARM_UP_ROUNDS + ROUNDS; number++) {
                round.run(number);
                measureTogether(comm, number);
            }
        }

        private void measureTogether(P2PComm comm, int number) throws InterruptedException {
            if (isMeasured(number)) {
                comm.barrier();
                if (comm.rank() == 0) {
                    usage.add(Usage.now());
                }
                comm.barrier();
            }
        }

        private static boolean isMeasured(int number) {
            return number == WARM_UP_ROUNDS || number == WARM_UP_ROUNDS + ROUNDS;
        }

        private void inJob(int ranks, LocalJob.Body body) {
            LocalJob.run(ranks, LocalJob.Network.LOOPBACK, options, body);
        }

        private void use(P2PComm comm) {
            try (CommBuffer buffer = comm.allocate(DataType.INT64, 4096, Device.CPU)) {
                Request<?> sum = comm.allreduceAsync(buffer, buffer, ReduceOp.SUM);
                sum.await();
                Request<?> message = comm.recvAsync(CommBuffer.of(new long[1]), comm.rank(), 0);
                comm.send(lasting, comm.rank(), 0);
                message.await();
                if (comm.rank() == 0) {
                    kept.add(List.of(buffer, sum, message));
                }
            }
        }

        private void abort(P2PComm comm) {
            if (comm.rank() == 0) {
                comm.abort();
            }
            assertThrows(CommException.class, comm::barrier);
        }

        private P2PComm fromPeerList(int rank) {
            P2PComm comm = new P2PComm(addresses.get(rank), addresses, options);
            comm.init();
            return comm;
        }

        private void both(IntFunction<P2PComm> join) throws Exception {
            FutureTask<?> other = onThread(() -> useAndClose(join.apply(1)));
            useAndClose(join.apply(0));
            other.get();
        }

        private boolean useAndClose(P2PComm comm) {
            try (comm) {
                use(comm);
            }
            return true;
        }

        /** The inner one ends with its parent. */
        private void split(P2PComm comm) {
            try (P2PComm outer = comm.split(0, 0)) {
                use(outer.split(0, 0));
            }
        }

        /** Each round has another set of ranks. */
        private static void fence(P2PComm comm, int round) {
            Set<Integer> ranks = new HashSet<>(Set.of(0));
            for (int bit = 0; bit < Integer.SIZE; bit++) {
                if ((round >> bit & 1) != 0) {
                    ranks.add(1 + bit);
                }
            }
            if (ranks.contains(comm.rank())) {
                assertEquals(ranks.size(), comm.fence(new byte[1], ranks).size());
            }
        }

        /** The job holds on to its first communicator throughout. */
        private void shrink(P2PComm first) throws InterruptedException {
            P2PComm comm = first;
            for (int number = 1; number <= WARM_UP_ROUNDS + ROUNDS; number++) {
                try (P2PComm old = comm) {
                    comm = old.shrink();
                }
                // Nothing else is called on it, since the other rank's next shrink could fail that call.
                if (comm.rank() == 0 && isMeasured(number)) {
                    usage.add(Usage.now());
                }
            }
            // A rank that left before the last count would take its descriptors with it.
            comm.barrier();
            comm.close();
        }

        private void grow(Rendezvous place, CommOptions traced) throws Exception {
            P2PComm[] comm = {P2PComm.join(place, 0, 1, traced)};
            repeat(_ -> {
                FutureTask<?> newcomer = onThread(() -> useAndClose(P2PComm.join(place, 1, 2, options)));
                Optional<P2PComm> grown = comm[0].grow();
                while (grown.isEmpty()) {
                    Thread.sleep(2);
                    grown = comm[0].grow();
                }
                comm[0].close();
                try (P2PComm larger = grown.get()) {
                    use(larger);
                    newcomer.get();
                    comm[0] = larger.shrink();
                }
            });
            comm[0].close();
        }
    }
}
