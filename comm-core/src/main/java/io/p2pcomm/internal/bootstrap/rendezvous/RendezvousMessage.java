package io.p2pcomm.internal.bootstrap.rendezvous;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.mesh.PeerAddress;
import java.net.ProtocolException;

/** What a rank and the rendezvous say to each other after the handshake: a letter, then text. */
public record RendezvousMessage(char kind, String text) {
    /** To a rank, first: the rendezvous listens on loopback alone, so the whole job is on this host. */
    public static final char ONE_HOST = 'O';
    /** To a rank, first: there may be other hosts. */
    public static final char ANY_HOST = 'A';
    /** From a rank: its address. */
    public static final char ADDRESS = 'C';
    /** To every rank: all the addresses, a line each. */
    public static final char TABLE = 'T';
    /** From a rank: who is missing? To a rank: the answer, also sent unasked when the rendezvous closes. */
    public static final char MISSING = 'M';
    /** To a member of a running job, at every change and in answer to the same: the newcomers' addresses, a line each. */
    public static final char WAITING = 'W';
    /** From a member, and on to each newcomer in it: the table of the grown job. */
    public static final char ADMITTED = 'N';

    /** The most that a message with a line for every rank of the largest job can have. */
    static final int TABLE_LIMIT_BYTES = 1 + Ranks.LARGEST_WORLD * (PeerAddress.LIMIT_BYTES + 1);

    public static RendezvousMessage decode(byte[] message) throws ProtocolException {
        if (message.length == 0) {
            throw new ProtocolException("an empty message");
        }
        return new RendezvousMessage((char) message[0], new String(message, 1, message.length - 1, UTF_8));
    }

    public byte[] encode() {
        return (kind + text).getBytes(UTF_8);
    }
}
