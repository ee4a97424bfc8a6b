package io.p2pcomm.internal.memory;

/**
 * Host memory that peers on this host can map.
 *
 * @param heapId tells the shared heaps of several communicators apart
 * @param fileOffset where the block lies in its heap's file
 * @param address where it is mapped in this process
 */
public record SharedBlock(long heapId, long fileOffset, long address, long bytes) {}
