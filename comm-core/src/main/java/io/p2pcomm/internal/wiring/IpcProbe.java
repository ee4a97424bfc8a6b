package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.message.staging.Devices;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Finds out with which ranks IPC is worth trying. Between two that ask for it by name it is tried here and now, by mapping
 * a sample, which also checks that it reads correctly. That takes a context, so other pairs try it at their first transfer.
 */
final class IpcProbe implements AutoCloseable {
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record IpcCard(boolean hasGpu, String whyNot, byte[] handle) {}

    private final Devices devices;
    private final Cuda mode;
    private @Nullable DeviceMemory sample;
    private List<IpcCard> cards = List.of();

    IpcProbe(Devices devices, Cuda mode) {
        this.devices = devices;
        this.mode = mode;
    }

    static String whyNotTried(Devices devices, Cuda mode) {
        return !devices.isPresent() ? "no GPU" : mode == Cuda.STAGED ? "P2PCOMM_CUDA=staged" : "";
    }

    /** Returns for each rank why its memory cannot be mapped, or nothing. The sample stays until {@link #close}. */
    List<String> run(Mesh mesh, int rank, List<Integer> neighbours) {
        IpcCard own = offer(neighbours.size() > 1);
        cards = Cards.exchange(
                mesh,
                out -> {
                    out.writeBoolean(own.hasGpu);
                    out.writeUTF(own.whyNot);
                    Cards.writeBytes(out, own.handle);
                },
                in -> new IpcCard(in.readBoolean(), in.readUTF(), Cards.readBytes(in)));
        List<String> whyNot = new ArrayList<>();
        for (int peer = 0; peer < cards.size(); peer++) {
            IpcCard card = cards.get(peer);
            if (peer == rank || !own.whyNot.isEmpty()) {
                whyNot.add(own.whyNot);
            } else if (!neighbours.contains(peer)) {
                whyNot.add("another host");
            } else {
                whyNot.add(card.whyNot.isEmpty() ? tryToOpen(card) : "on the peer, " + card.whyNot);
            }
        }
        return whyNot;
    }

    boolean hasGpu(int rank) {
        return cards.get(rank).hasGpu;
    }

    private IpcCard offer(boolean hasNeighbours) {
        String whyNot = whyNotTried(devices, mode);
        if (!whyNot.isEmpty() || !hasNeighbours || mode != Cuda.IPC) {
            return new IpcCard(devices.isPresent(), whyNot, new byte[0]);
        }
        Accelerator accelerator = devices.accelerator();
        try {
            DeviceMemory memory = accelerator.allocate(accelerator.device(), 1);
            sample = memory;
            return new IpcCard(true, "", accelerator.export(memory));
        } catch (CommException e) {
            return new IpcCard(true, String.valueOf(e.getMessage()), new byte[0]);
        }
    }

    private String tryToOpen(IpcCard card) {
        if (sample == null || card.handle.length == 0) {
            return "";
        }
        Accelerator accelerator = devices.accelerator();
        try {
            accelerator.open(card.handle, accelerator.device()).release();
            return "";
        } catch (CommException e) {
            return String.valueOf(e.getMessage());
        }
    }

    @Override
    public void close() {
        if (sample != null) {
            sample.release();
        }
    }
}
