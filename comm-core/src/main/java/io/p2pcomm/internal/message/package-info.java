/** Messages of any size over links: matching, credit, rendezvous, and the staging of device memory. */
package io.p2pcomm.internal.message;
