package io.p2pcomm.internal.engine.injection;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * Two ranks make one call, in which rank 0 may be hit by an error. Then either the call had no effect, and can be made
 * again, or the communicator is aborted and rank 1 is told by whom. Either way the buffer is the caller's again.
 */
public final class InjectedJob implements Consumer<String> {
    private static final int MARK = -7;
    private static final String SHARED = " in shared memory";

    @Override
    public void accept(String name) {
        String call = name.replace(SHARED, "");
        boolean shared = name.endsWith(SHARED);
        CommOptions options = CommOptions.builder()
                .transport(shared ? CommOptions.Transport.SHM : CommOptions.Transport.TCP)
                .operationTimeout(Duration.ofSeconds(20))
                .build();
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        LocalJob.Network network =
                shared || call.contains("TCP") ? LocalJob.Network.LOOPBACK : LocalJob.Network.IN_MEMORY;
        LocalJob.run(2, network, options, comm -> {
            if (shared) {
                // Only a later call goes straight through the slots.
                comm.barrier();
            }
            if (call.equals("split") || call.equals("shrink")) {
                regroup(comm, call);
            } else if (call.equals("close")) {
                close(comm, before);
            } else if (comm.rank() == 0) {
                beHit(comm, call);
            } else {
                witness(comm, call);
            }
        });
    }

    private static void beHit(P2PComm comm, String call) {
        int[] first = new int[length(call)];
        List<int[]> givenBack = new ArrayList<>();
        try {
            try {
                Tripwire.during(() -> make(comm, call, first));
            } catch (OutOfMemoryError withoutEffect) {
                Arrays.fill(first, MARK);
                givenBack.add(first);
                make(comm, call, new int[first.length]);
            }
            checkInStep(comm);
        } catch (CommAbortedException aborted) {
            assertTrue(aborted.getMessage().contains("injected at"), aborted.getMessage());
            Arrays.fill(first, MARK);
            givenBack.add(first);
        }
        comm.close();
        for (int[] buffer : givenBack) {
            assertTrue(Arrays.stream(buffer).allMatch(value -> value == MARK), "written to after its call had thrown");
        }
    }

    private static void witness(P2PComm comm, String call) {
        try {
            make(comm, call, new int[length(call)]);
            checkInStep(comm);
        } catch (PeerFailedException told) {
            assertEquals(0, told.rank());
            // An error in the middle of a frame leaves nothing to do but close the connection.
            assertTrue(told.getMessage().contains("injected at") || call.contains("TCP"), told.getMessage());
        }
    }

    /** Rank 1 goes on to use the new group, and must not be left waiting there. */
    private static void regroup(P2PComm comm, String call) {
        List<P2PComm> made = new ArrayList<>(1);
        Runnable regroup = () -> made.add(call.equals("split") ? comm.split(0, 0) : comm.shrink());
        try {
            try {
                during(comm, regroup);
            } catch (OutOfMemoryError withoutEffect) {
                regroup.run();
            }
            if (made.getFirst().worldSize() == 2) {
                checkInStep(made.getFirst());
            }
        } catch (CommAbortedException | IllegalStateException aborted) {
            assertEquals(0, comm.rank(), aborted.toString());
        } catch (PeerFailedException told) {
            assertEquals(List.of(1, 0), List.of(comm.rank(), told.rank()));
        } finally {
            made.forEach(P2PComm::close);
        }
    }

    /** A close that was broken off can be repeated, and then frees the rank. */
    private static void close(P2PComm comm, Set<Thread> before) {
        comm.split(0, 0).barrier();
        try {
            during(comm, comm::close);
        } catch (OutOfMemoryError brokenOff) {
            comm.close();
        }
        String ownThread = "p2pcomm-progress-" + comm.rank();
        assertTrue(Thread.getAllStackTraces().keySet().stream()
                .noneMatch(
                        thread -> !before.contains(thread) && thread.getName().equals(ownThread)));
    }

    private static void during(P2PComm comm, Runnable call) {
        if (comm.rank() == 0) {
            Tripwire.during(call);
        } else {
            call.run();
        }
    }

    /** A message that was skipped or left behind, or a collective too many, would show here. */
    private static void checkInStep(P2PComm comm) {
        comm.send(99L, 1 - comm.rank(), 0);
        assertEquals(99L, comm.recvLong(1 - comm.rank(), 0));
        assertArrayEquals(new long[] {0, 1}, comm.allgather((long) comm.rank()));
    }

    private static int length(String call) {
        return call.contains("long") ? 50_000 : 2;
    }

    private static void make(P2PComm comm, String call, int[] into) {
        int[] fives = new int[into.length];
        Arrays.fill(fives, 5);
        CommBuffer from = CommBuffer.of(fives);
        int expected = 5;
        switch (call) {
            case "short allreduce", "long allreduce" -> {
                comm.allreduce(from, CommBuffer.of(into), ReduceOp.SUM);
                expected = 10;
            }
            case "short recv", "long recv", "long send", "long recv over TCP", "long send over TCP" -> {
                if ((comm.rank() == 0) == call.contains("send")) {
                    comm.send(from, 1 - comm.rank(), 0);
                    return;
                }
                comm.recv(CommBuffer.of(into), 1 - comm.rank(), 0);
            }
            case "long allreduce in the background" -> {
                Request<Void> request = comm.allreduceAsync(from, CommBuffer.of(into), ReduceOp.SUM);
                while (!request.isDone()) {
                    LockSupport.parkNanos(100_000);
                }
                try {
                    request.await();
                } catch (OutOfMemoryError inTheWaitAlone) {
                    request.await();
                }
                expected = 10;
            }
            case "fence" -> {
                assertEquals(1, comm.fence(new byte[] {(byte) comm.rank()}).get(1)[0]);
                return;
            }
            default -> throw new IllegalArgumentException(call);
        }
        for (int value : into) {
            assertEquals(expected, value);
        }
    }
}
