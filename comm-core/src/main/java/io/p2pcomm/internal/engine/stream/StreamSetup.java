package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.staging.DevicePath;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Settles, at a group's first call on a stream, which paths its calls have. Ranks queue their steps without asking each other,
 * so that cannot change later. It blocks the caller's thread, which holds {@link StreamRunner#callers} and not the rank's lock.
 */
public final class StreamSetup {
    private static final Logger LOG = LoggerFactory.getLogger(StreamSetup.class);

    /** What a set-up needs of its group. */
    public interface GroupAccess {
        /** Does a collective on this thread. */
        void run(Collective call);

        /** Throws if the group has failed or is shut down. Needs the rank's lock. */
        void requireUsable();

        /** Needs the rank's lock. */
        boolean hasFailed();
    }

    /** What a rank has for the direct path; {@code slotBytes} is zero if that is nothing. Only rank 0 has a file. */
    private record SlotOffer(long slotBytes, long region, SharedFlags.FlagFile flags) {
        static final SlotOffer NONE = new SlotOffer(0, Wire.NO_LOAN, new SharedFlags.FlagFile(0, 0, 0));
    }

    private final StreamServices rank;
    private final ProgressLoop loop;
    private final Devices devices;
    private final GroupAccess group;
    private final Members members;
    private final StreamRunner runner;

    public StreamSetup(StreamServices rank, GroupAccess group, Members members, StreamRunner runner) {
        this.rank = rank;
        this.loop = rank.loop();
        this.devices = rank.devices();
        this.group = group;
        this.members = members;
        this.runner = runner;
    }

    /**
     * Does nothing while all ranks have host buffers, which need no context on a GPU. If this throws, the group has to be
     * aborted.
     *
     * @param device where this rank's buffers are
     */
    public void run(Device device) {
        if (countVotes(device.isCuda()) == 0) {
            return;
        }
        StreamMemory memory = new StreamMemory(devices, members.rank());
        boolean kept = false;
        try {
            Device gpu = device.isCuda() ? device : devices.ownDevice();
            if (gpu.isCuda() && !rank.sharesProcess()) {
                memory.openDriver(gpu);
            }
            long able = countVotes(memory.driver != null);
            if (able == members.size() && runner.planner().isOnOneHost()) {
                openDirectPath(memory, gpu);
            }
            StreamChannel channel =
                    able == 0 ? null : new StreamChannel(memory, rank, runner.planner(), members.size());
            kept = loop.locked(() -> {
                group.requireUsable();
                runner.onSetUp(channel);
                return channel != null;
            });
            LOG.debug(
                    "calls on a stream {}", !kept ? "wait for it" : memory.direct == null ? "are staged" : "go by IPC");
        } finally {
            if (!kept) {
                loop.locked(memory::release);
            }
        }
    }

    private void openDirectPath(StreamMemory memory, Device gpu) {
        try (SharedFlags file = createFlags()) {
            List<SlotOffer> offers = exchange(offer(memory, gpu, file));
            long bytes = offers.stream().mapToLong(SlotOffer::slotBytes).min().orElseThrow();
            if (bytes > 0) {
                List<DeviceMemory> slots = mapSlots(offers, Objects.requireNonNull(memory.slots), gpu);
                List<Flag> flags = mapFlags(offers.getFirst().flags, memory);
                if (countVotes(!slots.isEmpty() && !flags.isEmpty()) == members.size()) {
                    memory.direct = new DirectPath(slots, bytes, flags, members.rank());
                    return;
                }
            }
        }
        loop.locked(memory::releaseSlots);
    }

    private @Nullable SharedFlags createFlags() {
        try {
            return members.rank() == 0 && Linux.isSupported() ? new SharedFlags(members.size()) : null;
        } catch (IOException e) {
            LOG.warn("calls on a stream are staged, as there is no file for their flags: {}", e.getMessage());
            return null;
        }
    }

    private SlotOffer offer(StreamMemory memory, Device gpu, @Nullable SharedFlags file) {
        if (members.rank() == 0 && file == null) {
            return SlotOffer.NONE;
        }
        return loop.locked(() -> {
            group.requireUsable();
            if (peers().anyMatch(peer -> !pathTo(peer).whyNotIpc().isEmpty())) {
                return SlotOffer.NONE;
            }
            DeviceMemory slots = takeSlots(memory, gpu);
            if (slots == null) {
                devices.onIpcFailed("there is no room on " + gpu + " for another communicator's calls on a stream");
                return SlotOffer.NONE;
            }
            long region = Wire.NO_LOAN;
            for (int peer : peers().toArray()) {
                region = pathTo(peer).lend(slots);
            }
            // The offer may go by slots, and so overtake the frames that tell the peers of this region.
            awaitDevice(() -> peers().noneMatch(
                            peer -> rank.messenger().peer(members.jobRank(peer)).hasOutput()));
            return new SlotOffer(slots.bytes(), region, file == null ? SlotOffer.NONE.flags : file.file);
        });
    }

    private @Nullable DeviceMemory takeSlots(StreamMemory memory, Device gpu) {
        AtomicBoolean answered = new AtomicBoolean();
        devices.slotBudget().take(gpu, slots -> {
            memory.adoptSlots(slots);
            answered.set(true);
        });
        awaitDevice(answered::get);
        return memory.slots;
    }

    /** Returns every rank's slots, or none. */
    private List<DeviceMemory> mapSlots(List<SlotOffer> offers, DeviceMemory own, Device gpu) {
        Map<Integer, Optional<DeviceMemory>> answers = new TreeMap<>(Map.of(members.rank(), Optional.of(own)));
        return loop.locked(() -> {
            group.requireUsable();
            // The frames that tell of the offered regions have been written, but perhaps not read.
            loop.guarded(rank.messenger()::sweep);
            peers().forEach(peer -> {
                SlotOffer offer = offers.get(peer);
                DevicePath path = pathTo(peer);
                path.open(
                        offer.region,
                        gpu,
                        opened -> answers.put(
                                peer,
                                Optional.ofNullable(
                                        opened
                                                ? path.borrow(offer.region, 0, offer.slotBytes, gpu)
                                                        .device()
                                                : null)));
            });
            awaitDevice(() -> answers.size() == members.size());
            List<DeviceMemory> slots =
                    answers.values().stream().flatMap(Optional::stream).toList();
            return slots.size() == members.size() ? slots : List.<DeviceMemory>of();
        });
    }

    /** Returns every rank's flag, or none. */
    private List<Flag> mapFlags(SharedFlags.FlagFile file, StreamMemory memory) {
        try {
            MemorySegment mapping = file.map(members.size(), memory.arena());
            Objects.requireNonNull(memory.driver).pin(Memory.of(mapping));
            return SharedFlags.flagsIn(mapping, members.size());
        } catch (IOException | CommException e) {
            LOG.warn("calls on a stream are staged, as their flags cannot be shared: {}", e.getMessage());
            return List.of();
        }
    }

    /** Needs the rank's lock. */
    private void awaitDevice(BooleanSupplier answered) {
        if (loop.awaitCondition(() -> answered.getAsBoolean() || group.hasFailed(), Deadlines.NEVER)
                == WaitOutcome.INTERRUPTED) {
            throw new CommAbortedException("its thread was interrupted in the first call on a stream");
        }
        group.requireUsable();
    }

    private IntStream peers() {
        return IntStream.range(0, members.size()).filter(peer -> peer != members.rank());
    }

    private DevicePath pathTo(int peer) {
        return rank.messenger().peer(members.jobRank(peer)).devicePath();
    }

    private long countVotes(boolean yes) {
        return Arrays.stream(exchange(yes ? 1 : 0)).sum();
    }

    private List<SlotOffer> exchange(SlotOffer own) {
        long[] words = {own.slotBytes, own.region, own.flags.pid(), own.flags.fd(), own.flags.nonce()};
        long[] all = exchange(words);
        List<SlotOffer> offers = new ArrayList<>();
        for (int at = 0; at < all.length; at += words.length) {
            offers.add(new SlotOffer(
                    all[at], all[at + 1], new SharedFlags.FlagFile(all[at + 2], all[at + 3], all[at + 4])));
        }
        return offers;
    }

    /** An alltoall, so that each peer's words come behind its frame that exports the slots. */
    private long[] exchange(long... own) {
        long[] out = new long[own.length * members.size()];
        long[] in = new long[out.length];
        Arrays.setAll(out, at -> own[at % own.length]);
        group.run(new Collective()
                .sign(Verb.STREAM_SETUP, Operation.ALLTOALL, DataType.INT64, 0, Shape.NO_ROOT)
                .phase(Operation.ALLTOALL, DataType.INT64, own.length, Shape.NO_ROOT, wrap(out), wrap(in)));
        return in;
    }

    private static Buffer wrap(long[] words) {
        return Buffer.wrap(MemorySegment.ofArray(words), DataType.INT64);
    }
}
