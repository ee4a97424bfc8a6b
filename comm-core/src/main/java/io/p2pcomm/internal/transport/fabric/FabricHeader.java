package io.p2pcomm.internal.transport.fabric;

import io.p2pcomm.internal.transport.Frame;

/**
 * What each message on the fabric begins with, except a long payload, which is a message of its own.
 *
 * <pre>
 *  0                               40       48              56
 *  | a frame's header, with source | number | acknowledged  | short payload...
 * </pre>
 *
 * A link numbers its frames from zero, and acknowledges how many it has delivered.
 */
final class FabricHeader {
    static final int NUMBER = Frame.HEADER_BYTES;
    static final int ACKNOWLEDGED = NUMBER + Long.BYTES;
    static final int BYTES = ACKNOWLEDGED + Long.BYTES;

    /** In place of a number: the message only acknowledges. */
    static final long NO_FRAME = -1;

    /** The kind of a frame that only tries the fabric, and is not passed on. */
    static final int TRIAL = 0;

    private FabricHeader() {}
}
