package io.p2pcomm.djl;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.function.Executable;

/** Runs ranks as threads, each with a toy of its own. */
final class Job {
    @FunctionalInterface
    interface Body {
        void run(P2PComm comm, Toy toy) throws Exception;
    }

    private Job() {}

    /** Each rank begins with other weights. */
    static double[] train(int ranks, Net net, Body body) {
        return train(ranks, rank -> new Toy(net, rank), body);
    }

    /** Returns the weights, which have to be finite, and the same on all ranks. */
    static double[] train(int ranks, IntFunction<Toy> toys, Body body) {
        double[][] weights = new double[ranks][];
        run(ranks, toys, (comm, toy) -> {
            body.run(comm, toy);
            weights[comm.rank()] = toy.weights();
        });
        Arrays.stream(weights).forEach(each -> assertArrayEquals(weights[0], each));
        assertTrue(Arrays.stream(weights[0]).allMatch(Double::isFinite));
        return weights[0];
    }

    static void run(int ranks, IntFunction<Toy> toys, Body body) {
        // Before the threads start, as they share the engine's generator.
        List<Toy> all = IntStream.range(0, ranks).mapToObj(toys).toList();
        try {
            LocalJob.run(ranks, LocalJob.Network.IN_MEMORY, comm -> body.run(comm, all.get(comm.rank())));
        } finally {
            all.forEach(Toy::close);
        }
    }

    static void assertRefused(Class<? extends RuntimeException> type, String words, Executable call) {
        String said = assertThrows(type, call).getMessage();
        assertTrue(said.contains(words), said);
    }
}
