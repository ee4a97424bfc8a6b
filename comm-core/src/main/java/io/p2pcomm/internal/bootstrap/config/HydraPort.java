package io.p2pcomm.internal.bootstrap.config;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Asks MPICH's {@code mpiexec -pmi-port} for the size of its job, which it puts in no variable. The protocol is PMI-1. */
final class HydraPort {
    private static final int TIMEOUT_MILLIS = 30_000;
    private static final int ANSWER_LIMIT_BYTES = 4096;

    private HydraPort() {}

    /** The port is that of the proxy which started this process, so it is on this host. */
    static int worldSize(int port, int rank) {
        try (Socket proxy = new Socket(Proxy.NO_PROXY)) {
            proxy.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), TIMEOUT_MILLIS);
            proxy.setSoTimeout(TIMEOUT_MILLIS);
            Matcher size = ask(proxy, "cmd=initack pmiid=" + rank, "cmd=set size=([0-9]{1,9})\n");
            // The proxy kills the job if a rank hangs up without this.
            var _ = ask(proxy, "cmd=finalize", "cmd=finalize_ack.*\n");
            return Integer.parseInt(size.group(1));
        } catch (IOException e) {
            throw new IllegalArgumentException(
                    "mpiexec does not say how many ranks there are (" + e.getMessage() + "); leave out -pmi-port, or"
                            + " set P2PCOMM_RANK, P2PCOMM_WORLD_SIZE and P2PCOMM_RENDEZVOUS for every rank",
                    e);
        }
    }

    private static Matcher ask(Socket proxy, String command, String expected) throws IOException {
        proxy.getOutputStream().write((command + "\n").getBytes(US_ASCII));
        InputStream in = proxy.getInputStream();
        StringBuilder answer = new StringBuilder();
        Pattern pattern = Pattern.compile(expected);
        for (int next; answer.length() < ANSWER_LIMIT_BYTES && (next = in.read()) >= 0; ) {
            Matcher match = pattern.matcher(answer.append((char) next));
            if (match.find()) {
                return match;
            }
        }
        throw new IOException("no answer to " + command);
    }
}
