/** Compares the public API and the command line with the last release's. scripts/check-api runs it from source. */
package io.p2pcomm.compatibility;
