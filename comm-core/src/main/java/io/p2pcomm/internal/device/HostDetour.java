package io.p2pcomm.internal.device;

import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import java.lang.foreign.Arena;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Has the CPU do what a device cannot, a chunk at a time: the operands that are on a device come down to pinned memory,
 * and the result goes back up. Jobs take turns at that memory in the order of their start, and polling any of them
 * advances the oldest. Needs the rank's lock.
 */
public final class HostDetour {
    /** No less than a reduction's segment, so that no group of a caller's operator is cut. */
    private static final int CHUNK_BYTES = 1 << 20;

    /** Works on equally long runs of host memory. The result may be the left operand. */
    @FunctionalInterface
    public interface HostWork {
        /** For work with one operand, {@code right} is empty. */
        void apply(Memory left, Memory right, Memory into);
    }

    private final DeviceQueue queue;
    private final ArrayDeque<Trip> trips = new ArrayDeque<>();

    /** A chunk for each operand. Empty until the first job. */
    private Memory workspace = Memory.EMPTY;

    private @Nullable Arena arena;

    HostDetour(DeviceQueue queue) {
        this.queue = queue;
    }

    Pending start(Memory left, Memory right, Memory into, HostWork arithmetic) {
        if (into.bytes() == 0) {
            return Pending.DONE;
        }
        if (arena == null) {
            allocateWorkspace((into.isDevice() ? into : left.isDevice() ? left : right).location());
        }
        Trip trip = new Trip(left, right, into, arithmetic);
        trips.add(trip);
        return trip;
    }

    @SuppressWarnings("MustBeClosedChecker") // Closed by close().
    private void allocateWorkspace(Device device) {
        arena = Arena.ofShared();
        workspace = Memory.of(arena.allocate(2L * CHUNK_BYTES, 4096));
        queue.pin(workspace, device);
    }

    /** Every job has ended or been settled. */
    void close() {
        Arena owned = arena;
        if (owned != null) {
            queue.whenDone(queue.unpin(workspace), owned::close);
        }
    }

    private final class Trip implements Pending {
        private final Memory left;
        private final Memory right;
        private final Memory into;
        private final HostWork arithmetic;
        private final List<Pending> copies = new ArrayList<>(2);
        private long done;
        private boolean downloading;
        private boolean ended;
        private @Nullable Throwable failure;

        Trip(Memory left, Memory right, Memory into, HostWork arithmetic) {
            this.left = left;
            this.right = right;
            this.into = into;
            this.arithmetic = arithmetic;
        }

        @Override
        public boolean isDone() {
            if (!ended) {
                trips.element().stepOrFail();
            }
            if (failure != null) {
                throw DeviceThread.unchecked(failure);
            }
            return ended;
        }

        /** The poll may be another group's, which this job's operator must not abort. */
        private void stepOrFail() {
            try {
                step();
            } catch (RuntimeException | Error thrown) {
                failure = thrown;
                settle();
            }
        }

        /** Does at most one chunk's arithmetic, so that the links get their turn. */
        private void step() {
            if (!downloading && copiesAreDone()) {
                if (done == into.bytes()) {
                    end();
                    return;
                }
                downloading = true;
                download(left, 0);
                download(right, 1);
            }
            if (downloading && copiesAreDone()) {
                downloading = false;
                Memory result = onHost(into, 0);
                arithmetic.apply(onHost(left, 0), right.bytes() == 0 ? right : onHost(right, 1), result);
                if (into.isDevice()) {
                    copies.add(queue.copy(result, 0, into, done, result.bytes()));
                }
                done += result.bytes();
            }
        }

        private boolean copiesAreDone() {
            copies.removeIf(Pending::isDone);
            return copies.isEmpty();
        }

        private void download(Memory operand, int chunk) {
            if (operand.isDevice()) {
                Memory room = onHost(operand, chunk);
                copies.add(queue.copy(operand, done, room, 0, room.bytes()));
            }
        }

        /** The current chunk of an operand, or the room for it in the workspace. */
        private Memory onHost(Memory operand, int chunk) {
            long bytes = Math.min(CHUNK_BYTES, into.bytes() - done);
            return operand.isDevice() ? workspace.slice((long) chunk * CHUNK_BYTES, bytes) : operand.slice(done, bytes);
        }

        @Override
        public void await() {
            while (!isDone()) {
                trips.element().copies.forEach(Pending::await);
            }
        }

        @Override
        public void settle() {
            copies.forEach(Pending::settle);
            end();
        }

        private void end() {
            ended = true;
            trips.remove(this);
        }
    }
}
