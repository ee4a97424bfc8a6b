/** The report, and the lines by which the kit's programs add to it. */
@NullMarked
package io.p2pcomm.internal.kit.report;

import org.jspecify.annotations.NullMarked;
