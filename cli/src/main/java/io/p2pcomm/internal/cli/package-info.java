/**
 * The commands: their options, their help, and the one line that an error becomes.
 * The work itself is in the packages below.
 */
package io.p2pcomm.internal.cli;
