package io.p2pcomm.internal.engine;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.LocalJob;
import io.p2pcomm.Request;
import io.p2pcomm.internal.api.Tasks;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ThreadBoundsTest {
    @Test
    void blockedCallbacksAllRunButTakeFewPlatformThreads() {
        int count = 500;
        LocalJob.run(1, LocalJob.Network.IN_MEMORY, comm -> {
            CountDownLatch allBlocked = new CountDownLatch(count);
            Set<Thread> platformThreads = ConcurrentHashMap.newKeySet();
            List<CompletableFuture<Void>> callbacks = new ArrayList<>();
            Semaphore gate = new Semaphore(0);
            for (int tag = 0; tag < count; tag++) {
                callbacks.add(comm.recvAsync(CommBuffer.of(new long[1]), 0, tag)
                        .toCompletableFuture()
                        .thenRun(() -> {
                            if (!Thread.currentThread().isVirtual()) {
                                platformThreads.add(Thread.currentThread());
                            }
                            allBlocked.countDown();
                            gate.acquireUninterruptibly();
                        }));
            }
            for (int tag = 0; tag < count; tag++) {
                comm.send(1L, 0, tag);
            }
            allBlocked.await();
            gate.release(count);
            callbacks.forEach(CompletableFuture::join);
            assertTrue(platformThreads.size() <= 16, platformThreads.size() + " threads");
        });
    }

    /** One virtual thread is next in line for the rank's lock, and others keep every carrier from it. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRankAnswersWhileNoVirtualThreadCanRun(boolean callerDrives) throws InterruptedException {
        AtomicBoolean computing = new AtomicBoolean(true);
        List<Thread> virtual = new ArrayList<>();
        try (ScriptedRank rank = new ScriptedRank(Duration.ofMillis(300))) {
            Request<byte[]> request = Tasks.recvValue(rank.world, 1, 0).start();
            try {
                rank.locked(() -> {
                    virtual.add(Thread.ofVirtual().start(rank.world::diagnostics));
                    spinUntil(() -> virtual.getFirst().getState() == Thread.State.TIMED_WAITING);
                    int carriers = Runtime.getRuntime().availableProcessors();
                    AtomicInteger running = new AtomicInteger();
                    for (int i = 0; i < carriers; i++) {
                        virtual.add(Thread.ofVirtual().start(() -> {
                            running.incrementAndGet();
                            spinUntil(() -> !computing.get());
                        }));
                    }
                    spinUntil(() -> running.get() == carriers);
                });
                int before = rank.sentTo(1).size();
                while (rank.sentTo(1).size() < before + 3) {
                    if (callerDrives) {
                        assertFalse(request.await(Duration.ofMillis(100)));
                    } else {
                        Thread.sleep(100);
                    }
                }
                assertTrue(virtual.getFirst().isAlive(), "it had a carrier after all");
            } finally {
                computing.set(false);
                for (Thread thread : virtual) {
                    thread.join();
                }
            }
        }
    }

    private static void spinUntil(BooleanSupplier holds) {
        while (!holds.getAsBoolean() && !Thread.currentThread().isInterrupted()) {
            Thread.onSpinWait();
        }
    }
}
