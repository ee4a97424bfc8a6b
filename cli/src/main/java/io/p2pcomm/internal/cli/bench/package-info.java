/**
 * Times and checks operations: the sweep behind bench, and the trials behind doctor.
 * Columns and bandwidth factors are those of nccl-tests.
 */
package io.p2pcomm.internal.cli.bench;
