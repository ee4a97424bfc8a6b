package io.p2pcomm.internal.bootstrap;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommOptions;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;
import java.util.stream.IntStream;

/** A rank that joins on a thread of its own, and keeps its connections until it is closed. */
public final class Joiner implements AutoCloseable {
    public static final String SECRET = "the tests' secret";

    private final CompletableFuture<List<byte[]>> result = new CompletableFuture<>();
    private final CountDownLatch leave = new CountDownLatch(1);
    private final Thread thread;
    private volatile boolean interruptKept;

    /** Joins, then gives the peers its rank as text. */
    public Joiner(Job job, CommOptions.Builder options) {
        this(job, options, mesh -> mesh.exchange(Integer.toString(job.rank()).getBytes(UTF_8)));
    }

    public Joiner(Job job, CommOptions.Builder options, Function<Mesh, List<byte[]>> body) {
        Settings settings = Settings.resolve(options.build(), Map.of());
        thread = Thread.ofPlatform().daemon().start(() -> run(job, settings, body));
    }

    private void run(Job job, Settings settings, Function<Mesh, List<byte[]>> body) {
        Thread self = Thread.currentThread();
        try (SocketPoller network = new SocketPoller(settings.portable(), self::equals)) {
            result.complete(body.apply(job.connect(network, settings)));
            leave.await();
        } catch (InterruptedException | RuntimeException | Error e) {
            interruptKept = self.isInterrupted();
            result.completeExceptionally(e);
        }
    }

    public static CommOptions.Builder options() {
        return CommOptions.builder()
                .secret(SECRET)
                .networkInterface("127.0.0.1")
                .initTimeout(Duration.ofSeconds(60));
    }

    /** Loads the classes, which could otherwise take up all of an impatient rank's time. */
    public static void warmUp() {
        assertJoined(Job.onLoopback(2).stream()
                .map(job -> new Joiner(job, options()))
                .toList());
    }

    public static CommOptions.Builder impatient() {
        return options().initTimeout(Duration.ofSeconds(1));
    }

    public static Joiner ofPeers(List<String> peers, int rank, CommOptions.Builder options) {
        return new Joiner(Job.ofPeers(peers.get(rank), peers), options);
    }

    /** Checks that each of a whole job's ranks heard from every one, and closes them. */
    public static void assertJoined(List<Joiner> ranks) {
        List<String> everybody =
                IntStream.range(0, ranks.size()).mapToObj(Integer::toString).toList();
        try {
            for (Joiner rank : ranks) {
                assertEquals(everybody, rank.texts());
            }
        } finally {
            ranks.forEach(Joiner::close);
        }
    }

    public static void assertMentions(Throwable failure, String... parts) {
        for (String part : parts) {
            assertTrue(failure.getMessage().contains(part), "no '" + part + "' in: " + failure.getMessage());
        }
    }

    public List<byte[]> blobs() {
        return result.join();
    }

    public List<String> texts() {
        return blobs().stream().map(blob -> new String(blob, UTF_8)).toList();
    }

    public <T extends Throwable> T failure(Class<T> type) {
        return assertInstanceOf(
                type, assertThrows(CompletionException.class, result::join).getCause());
    }

    public void interrupt() {
        thread.interrupt();
    }

    public boolean interruptKept() {
        return interruptKept;
    }

    @Override
    public void close() {
        leave.countDown();
        if (!result.isDone()) {
            thread.interrupt();
        }
        assertDoesNotThrow(() -> thread.join());
    }
}
