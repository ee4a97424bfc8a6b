/**
 * NumPy's formats: the .npy header, its data types, conversion between layouts of one type, and .npz archives.
 * It needs no communicator.
 */
@NullMarked
package io.p2pcomm.internal.cli.npy;

import org.jspecify.annotations.NullMarked;
