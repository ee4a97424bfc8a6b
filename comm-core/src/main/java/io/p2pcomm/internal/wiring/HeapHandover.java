package io.p2pcomm.internal.wiring;

import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.os.DescriptorMailbox;
import io.p2pcomm.internal.transport.shm.Hub;
import java.io.IOException;
import java.security.SecureRandom;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Passes shared heaps over Unix sockets to the ranks that {@code /proc} refuses, as it does between user namespaces. */
final class HeapHandover {
    private static final Logger LOG = LoggerFactory.getLogger(HeapHandover.class);

    /** A rank has a mailbox for each peer whose heap it wants, named by the two numbers. */
    private record HeapRequest(long nonce, BitSet wanted) {
        String mailboxFor(int owner) {
            return "p2pcomm-" + Long.toHexString(nonce) + "-" + owner;
        }
    }

    private HeapHandover() {}

    /** All ranks call it. {@code received} gets each peer's rank and a descriptor; one that fails is left out. */
    static void run(Mesh mesh, @Nullable Hub hub, BitSet refused, BiConsumer<Integer, Integer> received) {
        HeapRequest own = new HeapRequest(refused.isEmpty() ? 0 : new SecureRandom().nextLong(), new BitSet());
        Map<Integer, DescriptorMailbox> mailboxes = new HashMap<>();
        try {
            // A name is published only once it is this rank's, so a heap cannot be sent to anybody else.
            refused.stream()
                    .forEach(peer -> attempt(() -> {
                        mailboxes.put(peer, new DescriptorMailbox(own.mailboxFor(peer)));
                        own.wanted.set(peer);
                    }));
            List<HeapRequest> requests = Cards.exchange(
                    mesh,
                    out -> {
                        out.writeLong(own.nonce);
                        Cards.writeBytes(out, own.wanted.toByteArray());
                    },
                    in -> new HeapRequest(in.readLong(), BitSet.valueOf(Cards.readBytes(in))));
            if (requests.stream().allMatch(request -> request.wanted.isEmpty())) {
                return;
            }
            for (HeapRequest request : requests) {
                if (hub != null && request.wanted.get(mesh.rank())) {
                    attempt(() -> hub.heap().sendTo(request.mailboxFor(mesh.rank())));
                }
            }
            mesh.exchange(new byte[0]);
            mailboxes.forEach((peer, mailbox) -> attempt(() -> received.accept(peer, mailbox.receive())));
        } finally {
            mailboxes.values().forEach(DescriptorMailbox::close);
        }
    }

    private interface SocketStep {
        void run() throws IOException;
    }

    /** The pair then uses TCP, and says why {@code /proc} did not do. */
    private static void attempt(SocketStep step) {
        try {
            step.run();
        } catch (IOException e) {
            LOG.debug("a shared heap cannot be passed over a Unix socket", e);
        }
    }
}
