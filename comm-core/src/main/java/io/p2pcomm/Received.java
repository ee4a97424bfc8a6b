package io.p2pcomm;

/**
 * What a receive got.
 *
 * @param source the rank that sent the message
 * @param count how many elements it had; they are at the start of the buffer
 */
public record Received(int source, long count) {}
