/**
 * The collective algorithms, one to a file, each written once as a schedule, and the table that selects among them.
 * In the cost formulas p is the number of ranks, m a share's or a buffer's size, α a round's latency and β a byte's time.
 */
package io.p2pcomm.internal.collective;
