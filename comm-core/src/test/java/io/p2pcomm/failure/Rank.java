package io.p2pcomm.failure;

import java.io.Serializable;

/** A rank that a test gives its steps to, as lambdas. Those for a process must capture only what can be serialized. */
sealed interface Rank permits ThreadRank, ProcessRank {
    interface Query<T> extends Serializable {
        T on(Seat seat) throws Exception;
    }

    interface Step extends Serializable {
        void on(Seat seat) throws Exception;
    }

    <T> Call<T> ask(Query<T> query);

    default Call<Void> start(Step step) {
        return ask(seat -> {
            step.on(seat);
            return null;
        });
    }

    default void run(Step step) {
        start(step).get();
    }

    /** Ends the rank's part in its job. */
    void dismiss();
}
