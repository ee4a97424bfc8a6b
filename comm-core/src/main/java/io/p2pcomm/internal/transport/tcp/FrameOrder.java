package io.p2pcomm.internal.transport.tcp;

/** Numbers the frames of one link across all of its connections. A header carries the low 32 bits of its number. */
final class FrameOrder {
    /** How many frames have been written, which is the number of the next. */
    long written;

    /** The number of the next frame to deliver. */
    int due;

    /** The first word of the next frame's header. */
    long numbered(long kindAndLength) {
        return kindAndLength | written << Integer.SIZE;
    }

    static int numberIn(long firstWord) {
        return (int) (firstWord >>> Integer.SIZE);
    }
}
