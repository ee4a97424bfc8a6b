package io.p2pcomm.failure;

import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousServer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Ranks on loopback. Those that a fault will strike are processes, and the others may be threads. */
final class Job implements AutoCloseable {
    private final List<? extends Rank> ranks;
    private final RendezvousServer rendezvous;

    Job(List<? extends Rank> ranks) {
        this.ranks = ranks;
        this.rendezvous = RendezvousServer.start("127.0.0.1", 0, ranks.size(), Setup.SECRET);
    }

    /** Ranks that have not joined yet. */
    static Job of(int size, int... processes) {
        List<Rank> ranks = new ArrayList<>();
        for (int rank : IntStream.range(0, size).toArray()) {
            ranks.add(Arrays.stream(processes).anyMatch(each -> each == rank) ? ProcessRank.take() : new ThreadRank());
        }
        return new Job(ranks);
    }

    static Job joined(Setup setup, int size, int... processes) {
        return of(size, processes).join(_ -> setup);
    }

    Job join(IntFunction<Setup> setups) {
        try {
            IntStream.range(0, ranks.size())
                    .mapToObj(rank -> startJoining(rank, setups.apply(rank)))
                    .toList()
                    .forEach(Call::get);
            return this;
        } catch (AssertionError e) {
            close();
            throw e;
        }
    }

    Call<Void> startJoining(int rank, Setup setup) {
        String address = "127.0.0.1:" + rendezvous.port();
        int size = ranks.size();
        return rank(rank).start(seat -> seat.use(P2PComm.join(Rendezvous.at(address), rank, size, setup.options())));
    }

    Rank rank(int rank) {
        return ranks.get(rank);
    }

    ProcessRank process(int rank) {
        return (ProcessRank) ranks.get(rank);
    }

    /** Starts a step on these ranks, or on all if none is given. */
    List<Call<Void>> start(Rank.Step step, int... chosen) {
        IntStream which = chosen.length == 0 ? IntStream.range(0, ranks.size()) : Arrays.stream(chosen);
        return which.mapToObj(rank -> rank(rank).start(step)).toList();
    }

    void run(Rank.Step step, int... chosen) {
        start(step, chosen).forEach(Call::get);
    }

    @Override
    public void close() {
        rendezvous.close();
        // Processes first: a thread's shutdown would wait for one that is stopped.
        ranks.stream().filter(rank -> rank instanceof ProcessRank).forEach(Rank::dismiss);
        ranks.stream().filter(rank -> rank instanceof ThreadRank).forEach(Rank::dismiss);
    }

    static void await(BooleanSupplier condition) {
        long start = System.nanoTime();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - start > TimeUnit.SECONDS.toNanos(45)) {
                throw new Call.Hang();
            }
            LockSupport.parkNanos(5_000_000);
        }
    }
}
