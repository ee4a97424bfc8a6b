/**
 * Starts the JVMs of ranks, passes their output on and supervises them.
 * It runs in the JVM that the user started, which is never a rank itself.
 */
package io.p2pcomm.internal.cli.launch;
