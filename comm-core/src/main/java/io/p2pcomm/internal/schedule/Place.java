package io.p2pcomm.internal.schedule;

import org.jspecify.annotations.Nullable;

/** A position in one of a schedule's buffers, in elements. */
public record Place(Role role, long offset) {
    public Place plus(long elements) {
        return new Place(role, offset + elements);
    }

    // A record's own methods are linked at their first use, which would cost a job's first call some milliseconds.

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Place place && role == place.role && offset == place.offset;
    }

    @Override
    public int hashCode() {
        return 31 * role.hashCode() + Long.hashCode(offset);
    }
}
