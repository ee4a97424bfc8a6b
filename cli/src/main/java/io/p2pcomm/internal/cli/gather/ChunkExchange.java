package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** The buffers in which one chunk after another is gathered, on the host or by way of a GPU. */
final class ChunkExchange implements AutoCloseable {
    private final P2PComm comm;
    private final CommBuffer hostSend;
    private final CommBuffer hostRecv;
    private final CommBuffer send;
    private final CommBuffer recv;

    ChunkExchange(P2PComm comm, long bytes, Device device) {
        this.comm = comm;
        hostSend = comm.allocate(DataType.UINT8, bytes, Device.CPU);
        hostRecv = comm.allocate(DataType.UINT8, bytes, Device.CPU);
        send = device.isCuda() ? comm.allocate(DataType.UINT8, bytes, device) : hostSend;
        recv = device.isCuda() ? comm.allocate(DataType.UINT8, bytes, device) : hostRecv;
    }

    /** Returns a place in this rank's part of the next chunk. */
    MemorySegment outgoing(long offset, long bytes) {
        return hostSend.segment().asSlice(offset, bytes);
    }

    /** A collective. Returns all parts in rank order, valid until the next call. */
    MemorySegment gather(long[] counts) {
        long mine = counts[comm.rank()];
        long total = Arrays.stream(counts).sum();
        if (send.device().isCuda()) {
            hostSend.slice(0, mine).copyTo(send.slice(0, mine));
        }
        comm.allgatherv(send.slice(0, mine), recv.slice(0, total), counts);
        if (recv.device().isCuda()) {
            recv.slice(0, total).copyTo(hostRecv.slice(0, total));
        }
        return hostRecv.segment().asSlice(0, total);
    }

    @Override
    public void close() {
        try (hostSend;
                hostRecv;
                send) {
            recv.close();
        }
    }
}
