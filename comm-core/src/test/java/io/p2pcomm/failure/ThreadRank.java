package io.p2pcomm.failure;

/** A rank in the test's own JVM, which costs no start. Each step has a thread of its own, so steps may overlap. */
final class ThreadRank implements Rank {
    private final Seat seat = new Seat();
    private volatile Thread latest;

    @Override
    public <T> Call<T> ask(Query<T> query) {
        Call<T> call = new Call<>();
        latest =
                Thread.ofPlatform().name("test-rank").daemon().start(() -> call.complete(Call.Outcome.of(query, seat)));
        return call;
    }

    /** Interrupts the step that was started last. */
    void interrupt() {
        latest.interrupt();
    }

    @Override
    public void dismiss() {
        run(Seat::clear);
    }
}
