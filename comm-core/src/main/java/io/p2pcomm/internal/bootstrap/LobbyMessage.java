package io.p2pcomm.internal.bootstrap;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.ProtocolException;

/** What a rank and the rendezvous say to each other after the handshake: a letter, then text. */
record LobbyMessage(char kind, String text) {
    /** To a rank, first: the rendezvous listens on loopback alone, so the whole job is on this host. */
    static final char ONE_HOST = 'O';
    /** To a rank, first: there may be other hosts. */
    static final char ANY_HOST = 'A';
    /** From a rank: its {@link Card}. */
    static final char CARD = 'C';
    /** To every rank: all the cards, a line each. */
    static final char TABLE = 'T';
    /** From a rank: who is missing? To a rank: the answer, also sent unasked when the rendezvous closes. */
    static final char MISSING = 'M';

    static LobbyMessage decode(byte[] message) throws ProtocolException {
        if (message.length == 0) {
            throw new ProtocolException("an empty message");
        }
        return new LobbyMessage((char) message[0], new String(message, 1, message.length - 1, UTF_8));
    }

    byte[] encode() {
        return (kind + text).getBytes(UTF_8);
    }
}
