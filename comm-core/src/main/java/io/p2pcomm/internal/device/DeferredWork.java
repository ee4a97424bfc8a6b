package io.p2pcomm.internal.device;

import io.p2pcomm.internal.memory.Pending;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Work that can only be started once the device thread has answered. The poll that first sees the answer starts it. */
public final class DeferredWork implements Pending {
    private final CompletableFuture<?> answer;
    private final Supplier<Pending> start;
    private @Nullable Pending started;

    private DeferredWork(CompletableFuture<?> answer, Supplier<Pending> start) {
        this.answer = answer;
        this.start = start;
    }

    /** Calls {@code start} under the rank's lock when {@code answer} is done, well or badly, which may be at once. */
    public static Pending after(CompletableFuture<?> answer, Supplier<Pending> start) {
        return answer.isDone() ? start.get() : new DeferredWork(answer, start);
    }

    @Override
    public boolean isDone() {
        return (started != null || answer.isDone()) && started().isDone();
    }

    @Override
    public void await() {
        answer.handle((_, _) -> true).join();
        started().await();
    }

    @Override
    public void settle() {
        if (started == null) {
            started = DONE;
        }
        started.settle();
    }

    private Pending started() {
        if (started == null) {
            started = start.get();
        }
        return started;
    }
}
