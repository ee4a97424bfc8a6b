package io.p2pcomm.internal.cuda.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.p2pcomm.CommException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A module of one function, compiled from PTX by the driver, whose parameters are all 64 bits wide. */
public final class LoadedKernel {
    private final Context context;
    private final long module;
    private final long function;

    public LoadedKernel(Context context, String name, String ptx) {
        this.context = context;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment handle = arena.allocate(JAVA_LONG);
            long text = arena.allocateFrom(ptx).address();
            long entry = arena.allocateFrom(name).address();
            context.check(DriverFunction.LOAD_MODULE, handle.address(), text);
            module = handle.get(JAVA_LONG, 0);
            try {
                context.check(DriverFunction.GET_FUNCTION, handle.address(), module, entry);
            } catch (CommException e) {
                unload();
                throw e;
            }
            function = handle.get(JAVA_LONG, 0);
        }
    }

    public void launch(Stream stream, int blocks, int threads, long... arguments) {
        try (Arena arena = Arena.ofConfined()) {
            long values = arena.allocateFrom(JAVA_LONG, arguments).address();
            MemorySegment pointers = arena.allocate(JAVA_LONG, arguments.length);
            for (int i = 0; i < arguments.length; i++) {
                pointers.setAtIndex(JAVA_LONG, i, values + (long) i * Long.BYTES);
            }
            long on = Handles.value(stream.handle());
            context.check(
                    DriverFunction.LAUNCH_KERNEL, function, blocks, 1, 1, threads, 1, 1, 0, on, pointers.address(), 0);
        }
    }

    public void unload() {
        context.check(DriverFunction.UNLOAD_MODULE, module);
    }
}
