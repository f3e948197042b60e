//! The names of kinds of file system, by the number that `statfs` gives.

/// Each number in hexadecimal, and its name.
const KINDS: &str = "
    187 autofs  1021994 tmpfs  1021997 v9fs  1161970 gfs/gfs2  11307854 inodefs  137d ext  137f minix
    15013346 udf  19830326 fhgfs  19800202 mqueue  1cd1 devpts  2011bab0 exfat  24051905 ubifs
    27e0eb cgroupfs  28cd3d45 cramfs  2fc12fc1 zfs  3153464a jfs  3434 nilfs  4006 fat  4244 hfs
    42494e4d binfmt_misc  43415d53 smackfs  47504653 gpfs  482b hfs+  4d44 msdos  50495045 pipefs
    52654973 reiserfs  5346414f afs  53464846 wslfs  534f434b sockfs  5346544e ntfs  58465342 xfs
    5a3c69f0 aafs  5a4f4653 zonefs  6165676c pstorefs  61756673 aufs  62646576 bdevfs  62656572 sysfs
    63677270 cgroup2fs  62656570 configfs  64626720 debugfs  65735543 fusectl  65735546 fuseblk
    6969 nfs  6b414653 k-afs  6e667364 nfsd  6e736673 nsfs  67596969 rpc_pipefs  72b6 jffs2
    73636673 securityfs  73717368 squashfs  73757245 coda  7461636f ocfs2  74726163 tracefs
    786f4256 vboxsf  794c7630 overlayfs  7c7c6673 prl_fs  858458f6 ramfs  9123683e btrfs
    958458f6 hugetlbfs  9660 isofs  9fa0 proc  bacbacbc vmhgfs  bd00bd0 lustre
    c36400 ceph  cafe4a11 bpf_fs  de5e81e4 efivarfs  e0f5e1e2 erofs  ef53 ext2/ext3  f15f ecryptfs
    f2f52010 f2fs  f97cff8c selinux  fe534d42 smb2  ff534d42 cifs  517b smb  11954 ufs";

pub fn name(magic: u32) -> String {
    let number = format!("{magic:x}");
    let words: Vec<_> = KINDS.split_whitespace().collect();
    let known = words.chunks(2).find(|pair| pair[0] == number);
    known.map_or_else(|| format!("UNKNOWN (0x{number})"), |pair| pair[1].into())
}
