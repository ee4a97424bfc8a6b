import io.p2pcomm.Codec;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Values;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;

/**
 * Times the collectives that find their sizes, taking turns with a program that exchanges the counts by hand and keeps its
 * buffers. A rank gives about ENTRIES longs, and the lengths change from call to call. Run it by:
 * scripts/p2pcomm launch -n 2 scripts/measure/FindingSizes.java ENTRIES...
 */
public class FindingSizes {
    private static final int TURNS = 15;
    private static final int LENGTHS = 8;

    private final P2PComm comm;
    private final int ranks;
    private final int entries;
    private final Values<byte[]> values;
    private final CommBuffer send;
    private final CommBuffer recv;
    private final CommBuffer recvBytes;
    private final CommBuffer sendBytes;
    private final List<List<byte[]>> outgoing = new ArrayList<>();
    private int call;

    /** Keeps the compiler from dropping a result. */
    Object lastResult = "";

    private FindingSizes(P2PComm comm, int entries) {
        this.comm = comm;
        this.ranks = comm.worldSize();
        this.entries = entries;
        values = comm.values(Codec.of(bytes -> bytes, bytes -> bytes));
        send = CommBuffer.of(new long[entries + ranks * LENGTHS]);
        recv = comm.allocate(DataType.INT64, ranks * send.count(), Device.CPU);
        sendBytes = comm.allocate(DataType.INT8, Long.BYTES * send.count(), Device.CPU);
        recvBytes = comm.allocate(DataType.INT8, Long.BYTES * recv.count(), Device.CPU);
        for (call = 0; call < LENGTHS; call++) {
            outgoing.add(Stream.generate(() -> new byte[Long.BYTES * share()]).limit(ranks).toList());
        }
    }

    public static void main(String[] args) {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            for (String entries : args) {
                new FindingSizes(comm, Integer.parseInt(entries)).compareAll();
            }
        }
    }

    private void compareAll() {
        try (recv;
                sendBytes;
                recvBytes) {
            compare("allgatherv", this::allgathervByHand, () -> comm.allgatherv(input()).close());
            compare("alltoallv", this::alltoallvByHand, () -> comm.alltoallv(input(), shares(1)).close());
            compare("Values.alltoall", this::alltoallByHand, () -> lastResult = values.alltoall(blobs()));
            compare("Values.gather", this::gatherByHand, () -> lastResult = values.gather(blobs().getFirst(), 0));
            compare("Values.scatter", this::scatterByHand, () -> lastResult = values.scatter(blobs(), 0));
        }
    }

    private void allgathervByHand() {
        CommBuffer input = input();
        long[] counts = comm.allgather(input.count());
        comm.allgatherv(input, recv.slice(0, sum(counts)), counts);
    }

    private void alltoallvByHand() {
        long[] out = shares(1);
        long[] in = new long[ranks];
        comm.alltoall(CommBuffer.of(out), CommBuffer.of(in));
        comm.alltoallv(input(), out, recv.slice(0, sum(in)), in);
    }

    private void alltoallByHand() {
        long[] out = shares(Long.BYTES);
        long[] in = new long[ranks];
        comm.alltoall(CommBuffer.of(out), CommBuffer.of(in));
        comm.alltoallv(packed(), out, recvBytes.slice(0, sum(in)), in);
        lastResult = unpacked(in);
    }

    private void gatherByHand() {
        CommBuffer own = CommBuffer.of(blobs().getFirst());
        long[] counts = comm.allgather(own.count());
        comm.gatherv(own, recvBytes.slice(0, sum(counts)), counts, 0);
        lastResult = comm.rank() == 0 ? unpacked(counts) : Collections.emptyList();
    }

    private void scatterByHand() {
        long[] counts = shares(Long.BYTES);
        comm.broadcast(CommBuffer.of(counts), 0);
        byte[] own = new byte[(int) counts[comm.rank()]];
        comm.scatterv(comm.rank() == 0 ? packed() : null, counts, CommBuffer.of(own), 0);
        lastResult = own;
    }

    private int share() {
        return entries / ranks + call % LENGTHS;
    }

    private long[] shares(int unit) {
        long[] counts = new long[ranks];
        Arrays.fill(counts, (long) unit * share());
        return counts;
    }

    private CommBuffer input() {
        return send.slice(0, (long) ranks * share());
    }

    private List<byte[]> blobs() {
        return outgoing.get(call % LENGTHS);
    }

    private CommBuffer packed() {
        long at = 0;
        for (byte[] blob : blobs()) {
            MemorySegment.copy(blob, 0, sendBytes.segment(), ValueLayout.JAVA_BYTE, at, blob.length);
            at += blob.length;
        }
        return sendBytes.slice(0, at);
    }

    private List<byte[]> unpacked(long[] lengths) {
        List<byte[]> blobs = new ArrayList<>();
        long at = 0;
        for (long length : lengths) {
            blobs.add(recvBytes.segment().asSlice(at, length).toArray(ValueLayout.JAVA_BYTE));
            at += length;
        }
        return blobs;
    }

    private static long sum(long[] counts) {
        long total = 0;
        for (long count : counts) {
            total += count;
        }
        return total;
    }

    /** The first half of the turns warms up. */
    private void compare(String name, Runnable byHand, Runnable finding) {
        double[] micros = new double[TURNS];
        double[] ratios = new double[TURNS];
        for (int turn = 0; turn < 2 * TURNS; turn++) {
            double reference = microsFor(byHand);
            micros[turn % TURNS] = microsFor(finding);
            ratios[turn % TURNS] = micros[turn % TURNS] / reference;
        }
        Arrays.sort(micros);
        Arrays.sort(ratios);
        if (comm.rank() == 0) {
            System.out.printf(
                    "%-16s %9d entries: %9.2f us, %.2f of the time by hand%n", name, entries, micros[TURNS / 2], ratios[TURNS / 2]);
        }
    }

    private double microsFor(Runnable operation) {
        int calls = Math.clamp(2_000_000 / Math.max(1, entries), 2, 2000);
        comm.barrier();
        long begin = System.nanoTime();
        for (call = 0; call < calls; call++) {
            operation.run();
        }
        comm.barrier();
        return (System.nanoTime() - begin) / 1e3 / calls;
    }
}
