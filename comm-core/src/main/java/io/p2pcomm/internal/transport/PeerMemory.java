package io.p2pcomm.internal.transport;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.os.ProcessMemory;
import java.io.IOException;

/** The host memory of a peer on this host. Mappings stay valid until its link is closed, even if the peer dies. */
public interface PeerMemory {
    /** Returns a mapping from the start of the peer's shared heap that holds the given range. */
    Memory covering(long offset, long bytes) throws IOException;

    /** Maps one block of the peer's shared heap by itself. */
    Memory map(long offset, long bytes) throws IOException;

    /** The rest of the peer's memory. */
    ProcessMemory process();
}
