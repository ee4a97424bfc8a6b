package io.p2pcomm.internal.cli.launch;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.IntConsumer;

/**
 * Handles signals in the JVM's place until it is closed. The JDK's only means is {@code sun.misc.Signal}, which is
 * reached by reflection because javac's warning about it cannot be suppressed.
 */
final class Signals implements AutoCloseable {
    private final Class<?> signalType;
    private final Class<?> handlerType;
    private final Method install;
    private final Map<Object, Object> earlierHandlers = new LinkedHashMap<>();

    Signals() {
        try {
            signalType = Class.forName("sun.misc.Signal");
            handlerType = Class.forName("sun.misc.SignalHandler");
            install = signalType.getMethod("handle", signalType, handlerType);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("this Java lacks the module jdk.unsupported", e);
        }
    }

    /**
     * Has the action called with the signal's number, on a new thread each time. SIGHUP, SIGINT and SIGTERM stay ignored
     * if the process was started so, as by nohup.
     */
    void on(String name, IntConsumer action) {
        try {
            Object signal = signalType.getConstructor(String.class).newInstance(name);
            int number = (int) signalType.getMethod("getNumber").invoke(signal);
            InvocationHandler calls = (_, _, _) -> {
                action.accept(number);
                return null;
            };
            Object handler =
                    Proxy.newProxyInstance(Signals.class.getClassLoader(), new Class<?>[] {handlerType}, calls);
            earlierHandlers.put(signal, install.invoke(null, signal, handler));
        } catch (InvocationTargetException refused) {
            // Under -Xrs the JVM handles no signal. The watchdog still ends the ranks.
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("cannot handle SIG" + name, e);
        }
    }

    @Override
    public void close() {
        earlierHandlers.forEach((signal, handler) -> {
            try {
                install.invoke(null, signal, handler);
            } catch (ReflectiveOperationException e) {
                throw new IllegalStateException("cannot restore the handler of " + signal, e);
            }
        });
    }
}
