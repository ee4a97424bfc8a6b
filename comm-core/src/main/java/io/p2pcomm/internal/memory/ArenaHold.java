package io.p2pcomm.internal.memory;

import static java.lang.foreign.ValueLayout.ADDRESS;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.FutureTask;

/**
 * Keeps the arenas of two segments open while some Java code runs. The JDK has no method for that, but it refuses to
 * close an arena whose segment is an argument of a native call in progress. So the code runs inside such a call, to a
 * function that only calls back into Java.
 */
final class ArenaHold {
    private static final ScopedValue<Runnable> ACTION = ScopedValue.newInstance();
    private static final MethodHandle CALL_BACK = link();

    private ArenaHold() {}

    /** @throws IllegalArgumentException if an arena is closed already, or confined to another thread */
    static void during(MemorySegment one, MemorySegment other, Runnable action) {
        // An exception that left a native call's callback would end the JVM, so the task keeps it.
        FutureTask<?> task = new FutureTask<>(action, true);
        ScopedValue.where(ACTION, task).run(() -> callWith(one, other));
        if (task.state() == FutureTask.State.FAILED) {
            throw unchecked(task.exceptionNow());
        }
    }

    private static void callWith(MemorySegment one, MemorySegment other) {
        try {
            CALL_BACK.invokeExact(nativeOnly(one), nativeOnly(other));
        } catch (IllegalStateException e) {
            throw new IllegalArgumentException("a buffer is closed", e);
        } catch (WrongThreadException e) {
            throw new IllegalArgumentException("a buffer is confined to another thread", e);
        } catch (Throwable e) {
            throw unchecked(e);
        }
    }

    /** A Java array cannot be passed, and needs no holding. */
    private static MemorySegment nativeOnly(MemorySegment segment) {
        return segment.isNative() ? segment : MemorySegment.NULL;
    }

    private static RuntimeException unchecked(Throwable thrown) {
        if (thrown instanceof Error error) {
            throw error;
        }
        return thrown instanceof RuntimeException unchecked ? unchecked : new IllegalStateException(thrown);
    }

    @SuppressWarnings("restricted")
    private static MethodHandle link() {
        FunctionDescriptor twoPointers = FunctionDescriptor.ofVoid(ADDRESS, ADDRESS);
        try {
            // The stub keeps its target from the collector, so that has only the JDK's classes in it. One of ours would
            // keep
            // this class loader for good.
            MethodHandles.Lookup jdk = MethodHandles.publicLookup();
            MethodHandle run = MethodHandles.filterReturnValue(
                    jdk.findVirtual(ScopedValue.class, "get", MethodType.methodType(Object.class))
                            .bindTo(ACTION)
                            .asType(MethodType.methodType(Runnable.class)),
                    jdk.findVirtual(Runnable.class, "run", MethodType.methodType(void.class)));
            MethodHandle target = MethodHandles.dropArguments(run, 0, MemorySegment.class, MemorySegment.class);
            Linker linker = Linker.nativeLinker();
            return linker.downcallHandle(linker.upcallStub(target, twoPointers, Arena.ofAuto()), twoPointers);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("the JDK lacks one of its own methods", e);
        }
    }
}
