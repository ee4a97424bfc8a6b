/** What a rank says of itself to {@code p2pcomm status}, and the file that it is asked through. */
@NullMarked
package io.p2pcomm.internal.status;

import org.jspecify.annotations.NullMarked;
