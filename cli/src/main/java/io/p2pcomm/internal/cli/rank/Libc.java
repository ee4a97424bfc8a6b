package io.p2pcomm.internal.cli.rank;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;

/** Calls into the C library that a process makes once or twice, so that nothing is worth caching. */
public final class Libc {
    private Libc() {}

    /** Calls a function with fixed parameters that returns an {@code int}. */
    public static int call(String name, FunctionDescriptor signature, Object... arguments) {
        return invoke(name, signature, new Linker.Option[0], arguments);
    }

    /** Calls a function whose last argument is variadic. */
    public static int callVariadic(String name, FunctionDescriptor signature, Object... arguments) {
        Linker.Option[] options = {Linker.Option.firstVariadicArg(arguments.length - 1)};
        return invoke(name, signature, options, arguments);
    }

    @SuppressWarnings("restricted")
    private static int invoke(String name, FunctionDescriptor signature, Linker.Option[] options, Object[] arguments) {
        Linker linker = Linker.nativeLinker();
        MethodHandle function = linker.downcallHandle(linker.defaultLookup().findOrThrow(name), signature, options);
        try {
            return (int) function.invokeWithArguments(arguments);
        } catch (Throwable e) {
            throw new IllegalStateException("cannot call " + name, e);
        }
    }
}
