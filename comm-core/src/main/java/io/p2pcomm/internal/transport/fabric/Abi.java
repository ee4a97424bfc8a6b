package io.p2pcomm.internal.transport.fabric;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.p2pcomm.internal.memory.Memory;

/**
 * The fields and constants of libfabric's headers that we use, which are the same on x86-64 and aarch64. Later versions only
 * append to a structure. {@code AbiTest} compares all of them with the installed headers.
 */
enum Abi {
    INFO_NEXT("fi_info.next", 0, 8),
    INFO_CAPS("fi_info.caps", 8, 8),
    INFO_MODE("fi_info.mode", 16, 8),
    INFO_TX("fi_info.tx_attr", 72, 8),
    INFO_RX("fi_info.rx_attr", 80, 8),
    INFO_ENDPOINT("fi_info.ep_attr", 88, 8),
    INFO_DOMAIN("fi_info.domain_attr", 96, 8),
    INFO_FABRIC("fi_info.fabric_attr", 104, 8),
    TX_ORDER("fi_tx_attr.msg_order", 24, 8),
    TX_INJECT_SIZE("fi_tx_attr.inject_size", 40, 8),
    RX_ORDER("fi_rx_attr.msg_order", 24, 8),
    ENDPOINT_TYPE("fi_ep_attr.type", 0, 4),
    ENDPOINT_TAG_FORMAT("fi_ep_attr.mem_tag_format", 56, 8),
    DOMAIN_NAME("fi_domain_attr.name", 8, 8),
    DOMAIN_THREADING("fi_domain_attr.threading", 16, 4),
    DOMAIN_PROGRESS("fi_domain_attr.data_progress", 24, 4),
    DOMAIN_RESOURCES("fi_domain_attr.resource_mgmt", 28, 4),
    DOMAIN_MR_MODE("fi_domain_attr.mr_mode", 36, 4),
    DOMAIN_KEY_SIZE("fi_domain_attr.mr_key_size", 40, 8),
    FABRIC_PROVIDER("fi_fabric_attr.prov_name", 16, 8),
    AV_COUNT("fi_av_attr.count", 8, 8),
    CQ_SIZE("fi_cq_attr.size", 0, 8),
    CQ_FORMAT("fi_cq_attr.format", 16, 4),
    CQ_WAIT("fi_cq_attr.wait_obj", 20, 4),
    ENTRY_CONTEXT("fi_cq_msg_entry.op_context", 0, 8),
    ENTRY_LENGTH("fi_cq_msg_entry.len", 16, 8),
    ERROR_CONTEXT("fi_cq_err_entry.op_context", 0, 8),
    ERROR_NUMBER("fi_cq_err_entry.err", 56, 4),
    REGION_DESCRIPTOR("fid_mr.mem_desc", 24, 8),

    // Each object points to tables of functions.
    COMMON_TABLE("fid.ops", 16, 8),
    FABRIC_TABLE("fid_fabric.ops", 24, 8),
    DOMAIN_TABLE("fid_domain.ops", 24, 8),
    REGION_TABLE("fid_domain.mr", 32, 8),
    AV_TABLE("fid_av.ops", 24, 8),
    CQ_TABLE("fid_cq.ops", 24, 8),
    ENDPOINT_TABLE("fid_ep.ops", 24, 8),
    NAME_TABLE("fid_ep.cm", 32, 8),
    TAGGED_TABLE("fid_ep.tagged", 56, 8),
    CLOSE(COMMON_TABLE, "fi_ops.close", 8),
    BIND(COMMON_TABLE, "fi_ops.bind", 16),
    CONTROL(COMMON_TABLE, "fi_ops.control", 24),
    OPEN_DOMAIN(FABRIC_TABLE, "fi_ops_fabric.domain", 8),
    TRY_WAIT(FABRIC_TABLE, "fi_ops_fabric.trywait", 40),
    OPEN_AV(DOMAIN_TABLE, "fi_ops_domain.av_open", 8),
    OPEN_CQ(DOMAIN_TABLE, "fi_ops_domain.cq_open", 16),
    OPEN_ENDPOINT(DOMAIN_TABLE, "fi_ops_domain.endpoint", 24),
    REGISTER(REGION_TABLE, "fi_ops_mr.reg", 8),
    INSERT(AV_TABLE, "fi_ops_av.insert", 8),
    READ(CQ_TABLE, "fi_ops_cq.read", 8),
    READ_ERROR(CQ_TABLE, "fi_ops_cq.readerr", 24),
    CANCEL(ENDPOINT_TABLE, "fi_ops_ep.cancel", 8),
    GET_NAME(NAME_TABLE, "fi_ops_cm.getname", 16),
    RECEIVE(TAGGED_TABLE, "fi_ops_tagged.recv", 8),
    SEND(TAGGED_TABLE, "fi_ops_tagged.send", 32),
    INJECT(TAGGED_TABLE, "fi_ops_tagged.inject", 56);

    static final long FI_TAGGED = 1L << 3;
    static final long FI_RECV = 1L << 10;
    static final long FI_SEND = 1L << 11;
    static final long FI_LOCAL_COMM = 1L << 51;
    static final long FI_REMOTE_COMM = 1L << 52;
    static final long FI_SOURCE = 1L << 57;
    static final long FI_CONTEXT2 = 1L << 52;
    static final long FI_CONTEXT = 1L << 59;
    static final long FI_ORDER_SAS = 1L << 8;
    static final long FI_ADDR_UNSPEC = -1;
    static final long FI_MR_LOCAL = 1 << 2;
    static final long FI_MR_VIRT_ADDR = 1 << 4;
    static final long FI_MR_ALLOCATED = 1 << 5;
    static final long FI_MR_PROV_KEY = 1 << 6;
    static final long FI_MR_ENDPOINT = 1 << 9;
    static final long FI_EP_RDM = 3;
    static final long FI_THREAD_DOMAIN = 3;
    static final long FI_PROGRESS_MANUAL = 2;
    static final long FI_RM_ENABLED = 2;
    static final long FI_CQ_FORMAT_MSG = 2;
    static final long FI_WAIT_NONE = 0;
    static final long FI_WAIT_FD = 3;
    static final long FI_GETWAIT = 5;
    static final long FI_ENABLE = 6;
    static final long FI_EAGAIN = 11;
    static final long FI_ENODATA = 61;
    static final long FI_EAVAIL = 259;

    /** The size of {@code struct fi_context2}, which a provider may use while an operation lasts. */
    static final int CONTEXT_BYTES = 64;

    /** The size of {@code struct fi_cq_msg_entry}. */
    static final int ENTRY_BYTES = 24;

    /** More than any structure or address that we make room for. */
    static final int ROOM_BYTES = 256;

    final String inC;
    final int offset;
    final int bytes;
    private final int tableOffset;

    Abi(String inC, int offset, int bytes) {
        this.inC = inC;
        this.offset = offset;
        this.bytes = bytes;
        this.tableOffset = 0;
    }

    Abi(Abi table, String inC, int offset) {
        this.inC = inC;
        this.offset = offset;
        this.bytes = Long.BYTES;
        this.tableOffset = table.offset;
    }

    long get(long structure) {
        return bytes == Long.BYTES
                ? Memory.NATIVE.get(JAVA_LONG, structure + offset)
                : Memory.NATIVE.get(JAVA_INT, structure + offset);
    }

    void set(long structure, long value) {
        if (bytes == Long.BYTES) {
            Memory.NATIVE.set(JAVA_LONG, structure + offset, value);
        } else {
            Memory.NATIVE.set(JAVA_INT, structure + offset, (int) value);
        }
    }

    /** The address of this function in an object's table. */
    long of(long object) {
        return get(Memory.NATIVE.get(JAVA_LONG, object + tableOffset));
    }

    /** Calls this function of an object, and returns its result as an {@code int}. */
    int call(long object, long... arguments) {
        long[] all = new long[arguments.length + 1];
        all[0] = object;
        System.arraycopy(arguments, 0, all, 1, arguments.length);
        return (int) Libfabric.call(of(object), all);
    }
}
