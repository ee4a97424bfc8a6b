package io.p2pcomm.internal.message;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.os.ProcessMemory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.local.MemoryLink;
import io.p2pcomm.internal.transport.shm.Hub;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** Steps two messengers by hand, so that it shows which of them moves a message. A new hub takes its readers to be near. */
@EnabledOnOs(OS.LINUX)
class AddressLoanTest implements Messenger.Observer, Transfer.Owner {
    private static final int BYTES = 1 << 20;

    private final Arena arena = Arena.ofShared();
    private final MemorySegment source = arena.allocate(BYTES, 4096);
    private final MemorySegment target = arena.allocate(BYTES, 4096);
    private final Send send = new Send(this, 1);
    private final Receive receive = new Receive(this, 0);
    private Hub sendersHub;
    private Hub receiversHub;
    private Messenger sender;
    private Messenger receiver;

    @BeforeEach
    void connect() throws IOException {
        sendersHub = Hub.create(1, 2, NativeLoops.best());
        receiversHub = Hub.create(2, 2, NativeLoops.best());
        sender = open(MemoryLink.loopback(), link(sendersHub, receiversHub, 0));
        receiver = open(link(receiversHub, sendersHub, 1), MemoryLink.loopback());
        ProcessMemory own = new ProcessMemory(ProcessHandle.current().pid());
        assumeTrue(own.read(source.address(), target.address(), 8), "process reads are forbidden here");
    }

    @AfterEach
    void close() {
        sendersHub.close();
        receiversHub.close();
        arena.close();
    }

    @Test
    void theReceiverCopiesAloneAndFinishesOnceTheSenderConfirms() {
        start(7);
        drive(receiver);
        assertEquals(-1, source.mismatch(target));
        assertTrue(receive.isActive());

        drive(sender);
        drive(receiver);
        assertFalse(send.isActive() || receive.isActive());
    }

    @Test
    void memoryThatTheSenderHasTakenBackIsNotTakenForData() {
        start(7);
        sender.cancel(sender.taggedMailbox(0), send);
        source.fill((byte) 8);

        drive(receiver);
        drive(sender);
        drive(receiver);

        assertEquals(-1, source.mismatch(target));
        assertTrue(receive.isActive());
    }

    @Test
    void loansAndTheOccasionalPushAllArrive() {
        for (int round = 1; round <= 100; round++) {
            start(round);
            while (send.isActive() || receive.isActive()) {
                assertTrue(receiver.progress() + sender.progress() > 0);
            }
            assertEquals(-1, source.mismatch(target));
        }
    }

    private void start(int content) {
        source.fill((byte) content);
        receive.aim(Memory.ofAddress(target.address(), BYTES), 0, BYTES);
        receiver.receive(receiver.taggedMailbox(0), 0, receive);
        send.aim(Memory.ofAddress(source.address(), BYTES), 0, BYTES);
        send.label(sender.taggedMailbox(0).context(), 0, 0, BYTES, Link.UNIQUE);
        sender.send(send);
    }

    private static void drive(Messenger messenger) {
        while (messenger.progress() + messenger.sweep() > 0) {}
    }

    private static Link link(Hub own, Hub peer, int rank) throws IOException {
        String path = peer.heap().path();
        return own.connect(path, Linux.open(path), peer.heap().id(), peer.layout(), rank, 1 - rank);
    }

    private Messenger open(Link toSender, Link toReceiver) {
        List<Route> routes = List.of(Route.over(toSender), Route.over(toReceiver));
        Messenger messenger = new Messenger(routes, false, new Devices("none"), NativeLoops.best());
        messenger.open(this);
        return messenger;
    }

    @Override
    public void finished(Transfer transfer) {}

    @Override
    public boolean admit(Receive matched, Envelope envelope) {
        return true;
    }

    @Override
    public void onNotice(int peer, Frame notice, byte[] payload) {}

    @Override
    public void onGoodbye(int peer) {}

    @Override
    public void onEnd(int peer, FrameSink.Ending ending, String detail) {
        throw new AssertionError(detail);
    }

    @Override
    public void onFault(Throwable fault) {
        throw new AssertionError(fault);
    }
}
