/**
 * What the command line adds to a rank's JVM: logging, and one-line failures.
 * The launcher sets it up through system properties.
 */
package io.p2pcomm.internal.cli.rank;
