/**
 * One rank's part in a collective as plain data: rounds of sends, receives, copies and reductions.
 * A schedule names buffers by role and offset, and knows no link and no device.
 */
package io.p2pcomm.internal.schedule;
