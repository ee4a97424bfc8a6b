package io.p2pcomm.internal.engine.injection;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Throws an error at each step of a call in turn. {@link InjectedJob} says what has to hold afterwards. */
@Tag("slow")
class ErrorInjectionTest {
    private static Consumer<String> job;

    @BeforeAll
    @SuppressWarnings("unchecked")
    static void loadTheLibraryWithSteps() throws ReflectiveOperationException {
        job = (Consumer<String>) new SteppingLoader()
                .loadClass(InjectedJob.class.getName())
                .getConstructor()
                .newInstance();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "short allreduce",
                "long allreduce",
                "long allreduce in the background",
                "short recv",
                "long recv",
                "long send",
                "long recv over TCP",
                "long send over TCP",
                "short allreduce in shared memory",
                "long allreduce in shared memory",
                "long allreduce in the background in shared memory",
                "short recv in shared memory",
                "fence in shared memory",
                "fence",
                "split",
                "shrink",
                "close"
            })
    void theCallHasNoEffectOrTheRankAborts(String call) {
        Tripwire.aimAt("");
        Tripwire.PASSED.clear();
        job.accept(call);
        List<String> steps = List.copyOf(Tripwire.PASSED);
        int hit = 0;
        for (String step : steps) {
            Tripwire.aimAt(step);
            assertDoesNotThrow(() -> job.accept(call), step);
            hit += Tripwire.hasFired() ? 1 : 0;
        }
        // Some steps depend on which rank comes first, so not all of them come up again.
        // A receive whose message is there already takes only a dozen.
        assertTrue(
                hit >= (call.equals("short recv in shared memory") ? 8 : 20),
                hit + " of " + steps.size() + " steps were hit");
    }
}
