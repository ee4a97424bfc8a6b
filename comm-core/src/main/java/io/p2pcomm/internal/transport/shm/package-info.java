/** The link between ranks of one host, and the memory that they can map. */
package io.p2pcomm.internal.transport.shm;
