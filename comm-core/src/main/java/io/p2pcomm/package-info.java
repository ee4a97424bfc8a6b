/** Collective and point-to-point communication between the ranks of a job. Start at {@link io.p2pcomm.P2PComm}. */
package io.p2pcomm;
