package io.p2pcomm.failure;

import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.testing.Ports;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;

/** A forwarded port on loopback between two ranks. It counts, and may hold up or alter, the bytes of each connection. */
final class Relay implements Closeable {
    /** Sees bytes before they are passed on. */
    @FunctionalInterface
    interface Tap {
        void accept(byte[] bytes, int length) throws InterruptedException;
    }

    /** One connection, of which only what rank 1 sends is counted and tapped. */
    static final class Flow {
        final AtomicLong bytes = new AtomicLong();
        volatile Tap tap = (_, _) -> {};
        private final Socket dialer;
        private final Socket listener;

        private Flow(Socket dialer, Socket listener) {
            this.dialer = dialer;
            this.listener = listener;
        }

        /** Resets rank 0's end. Rank 1's end is closed only when it next sends something, as its kernel's would be. */
        void resetListener() throws IOException {
            listener.setSoLinger(true, 0);
            listener.close();
        }

        /** Resets rank 1's end. While the tap holds the flow up, rank 0 learns nothing of it. */
        void resetDialer() throws IOException {
            dialer.setSoLinger(true, 0);
            dialer.close();
        }
    }

    /** The connections in the order in which they were made. */
    final List<Flow> flows = new CopyOnWriteArrayList<>();

    private final ServerSocket server = new ServerSocket();
    private final List<Thread> threads = new CopyOnWriteArrayList<>();
    private final List<String> free = Ports.reserveAddresses(2);
    private final int port = Endpoint.parse(free.getFirst()).port();

    /** Refuses the connections that come after so many. */
    Relay(int mostConnections) throws IOException {
        // A tap that is slow then soon holds the sender up.
        server.setReceiveBufferSize(64 << 10);
        server.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        start(() -> forward(mostConnections));
    }

    /** Has two ranks join, with rank 0 advertising the relay in place of its own port. */
    List<Call<Void>> startJoining(Job job, Setup first, Setup second) {
        int own = port;
        String advertised = "127.0.0.1:" + server.getLocalPort();
        Setup forwarded = first.and(builder -> builder.ports(own, own).advertise(advertised));
        return List.of(
                GrowTest.join(job.rank(0), free.getLast(), 0, 2, forwarded),
                GrowTest.join(job.rank(1), free.getLast(), 1, 2, second));
    }

    Job join(Setup setup) {
        Job job = Job.of(2);
        startJoining(job, setup, setup).forEach(Call::get);
        return job;
    }

    private void forward(int mostConnections) {
        try (server) {
            while (flows.size() < mostConnections) {
                Flow flow = new Flow(server.accept(), new Socket(InetAddress.getLoopbackAddress(), port));
                flows.add(flow);
                flow.dialer.setTcpNoDelay(true);
                flow.listener.setTcpNoDelay(true);
                start(() -> pass(flow.listener, flow.dialer, (_, _) -> {}));
                start(() -> pass(flow.dialer, flow.listener, (bytes, length) -> {
                    flow.tap.accept(bytes, length);
                    flow.bytes.addAndGet(length);
                }));
            }
        } catch (IOException _) {
            // The test is over.
        }
    }

    /** Passes the end of the stream on too, also where that is a reset, as from a rank that closes with data unread. */
    private static void pass(Socket from, Socket to, Tap tap) {
        byte[] bytes = new byte[1 << 16];
        try (Closeable _ = () -> endUnlessCut(from, to)) {
            for (int length; (length = from.getInputStream().read(bytes)) > 0; ) {
                tap.accept(bytes, length);
                to.getOutputStream().write(bytes, 0, length);
            }
        } catch (IOException | InterruptedException _) {
            // As above.
        }
    }

    private static void endUnlessCut(Socket from, Socket to) throws IOException {
        if (to.isClosed()) {
            from.close();
        } else if (!from.isClosed()) {
            to.shutdownOutput();
        }
    }

    private void start(Runnable work) {
        threads.add(Thread.ofPlatform().daemon().start(work));
    }

    @Override
    public void close() throws IOException {
        server.close();
        for (Flow flow : flows) {
            flow.dialer.close();
            flow.listener.close();
        }
        threads.forEach(Thread::interrupt);
    }
}
