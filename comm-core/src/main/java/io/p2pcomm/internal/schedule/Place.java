package io.p2pcomm.internal.schedule;

/** A position in one of a schedule's buffers, in elements. */
public record Place(Role role, long offset) {
    public Place plus(long elements) {
        return new Place(role, offset + elements);
    }
}
