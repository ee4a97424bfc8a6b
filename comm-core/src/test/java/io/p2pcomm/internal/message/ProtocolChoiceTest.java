package io.p2pcomm.internal.message;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.PeerMemory;
import java.lang.foreign.Arena;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ProtocolChoiceTest {
    @ParameterizedTest
    @CsvSource(textBlock = """
            # KiB, readers, far, crowded, lent with the C library, lent without it
            1024, 1, false, false, true,  true
            1024, 1, true,  false, false, true
            1024, 1, true,  true,  true,  true
            1024, 2, false, false, false, true
            8192, 2, false, false, false, false
            8192, 2, false, true,  true,  true
            255,  1, false, true,  false, false
            """)
    void offHeapMemoryIsLentUnlessTheRingIsFaster(
            long kibibytes, int readers, boolean far, boolean crowded, boolean withLibrary, boolean withoutLibrary) {
        try (Arena arena = Arena.ofConfined()) {
            long bytes = kibibytes << 10;
            Send send = new Send(null, 1);
            send.aim(Memory.ofAddress(arena.allocate(bytes).address(), bytes), 0, bytes);
            send.label(0, 0, 0, bytes, readers == 1 ? Link.UNIQUE : Link.UNIQUE + 1);
            for (NativeLoops loops : new NativeLoops[] {NativeLoops.best(), NativeLoops.absent("a test")}) {
                ProtocolChoice choice = new ProtocolChoice(link(far), null, loops, 1 << 20, crowded);
                boolean lent = loops.isPresent() ? withLibrary : withoutLibrary;
                assertEquals(lent ? Wire.PROCESS : Wire.NO_LOAN, choice.hostRegionToLend(send));
            }
        }
    }

    @Test
    void memoryThatThePeerCanMapIsLentAsSuchToANearReader() {
        NativeLoops loops = NativeLoops.best();
        try (Arena arena = Arena.ofConfined()) {
            int bytes = 1 << 20;
            Send send = new Send(null, 1);
            send.aim(Memory.of(new SharedBlock(1, 0, arena.allocate(bytes).address(), bytes)), 0, bytes);
            ProtocolChoice near = new ProtocolChoice(link(false), null, loops, bytes, false);
            ProtocolChoice far = new ProtocolChoice(link(true), null, loops, bytes, false);

            assertEquals(Wire.HEAP, near.hostRegionToLend(send));
            assertEquals(loops.isPresent() ? Wire.NO_LOAN : Wire.PROCESS, far.hostRegionToLend(send));
        }
    }

    private static Link link(boolean far) {
        return stub(Link.class, (_, method, _) -> switch (method.getName()) {
            case "maxPayload" -> 128 << 10;
            case "prefersPush" -> far;
            case "peerCanMap" -> true;
            case "peerMemory" -> stub(PeerMemory.class, (_, _, _) -> null);
            default -> throw new AssertionError(method);
        });
    }

    private static <T> T stub(Class<T> type, InvocationHandler answers) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, answers));
    }
}
