package io.p2pcomm.internal.message;

import io.p2pcomm.internal.transport.Link;

/**
 * How one peer is reached.
 *
 * @param data carries messages
 * @param control carries heartbeats and wake-ups, and ends when the peer does; the same link, except beside shared memory
 * @param ipc whether each of the two ranks can map the other's device memory
 */
public record Route(Link data, Link control, boolean ipc) {
    public static Route over(Link link) {
        return new Route(link, link, false);
    }
}
