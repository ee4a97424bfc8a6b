package io.p2pcomm.internal.message;

import io.p2pcomm.internal.transport.Link;

/**
 * How one peer is reached.
 *
 * @param data carries messages
 * @param control carries heartbeats and wake-ups, and ends when the peer does; the same link, except beside shared memory
 * @param whyNotIpc why the two ranks should not try to map each other's device memory, or nothing
 */
public record Route(Link data, Link control, String whyNotIpc) {
    public static Route over(Link link) {
        return new Route(link, link, "it was not set up");
    }
}
