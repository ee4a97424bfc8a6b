/**
 * NumPy's .npy format: its header, its data types, and conversion between layouts of one type.
 * It needs no communicator.
 */
package io.p2pcomm.internal.cli.npy;
