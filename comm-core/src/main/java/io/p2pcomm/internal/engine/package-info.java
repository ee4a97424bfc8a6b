/** Runs operations: who drives progress, groups and their schedules, failure, shrinking and ending. */
package io.p2pcomm.internal.engine;
