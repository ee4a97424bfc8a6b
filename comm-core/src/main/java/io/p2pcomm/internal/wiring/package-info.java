/** Joins a rank to its job: probes the paths to each peer, chooses among them, and starts an engine. */
package io.p2pcomm.internal.wiring;
