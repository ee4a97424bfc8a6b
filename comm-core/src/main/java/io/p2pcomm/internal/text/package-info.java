/** Users' text on its way into a message, a log or a table. */
package io.p2pcomm.internal.text;
