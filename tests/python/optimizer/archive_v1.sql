PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE runs (
      id INTEGER PRIMARY KEY, key TEXT NOT NULL, started TEXT NOT NULL, kernel TEXT NOT NULL,
      title TEXT NOT NULL, family TEXT NOT NULL, card TEXT NOT NULL, target TEXT NOT NULL,
      seconds REAL NOT NULL, tokens INTEGER NOT NULL, winner INTEGER NOT NULL,
      winner_microseconds REAL NOT NULL, original_microseconds REAL NOT NULL);
INSERT INTO runs VALUES(1,'afd7700126aa75d549054434bef4da3a39582f893ff5a1470e088b937f4ff8e5','2026-12-25 13:43:41','double','double at N=10000000','hopper','','sm_90a',0.41913176800000001565,0,1,27.036843788457613157,185.34923947448299941);
CREATE TABLE attempts (
      run INTEGER NOT NULL REFERENCES runs, number INTEGER NOT NULL, parent INTEGER NOT NULL,
      author TEXT NOT NULL, plan TEXT NOT NULL, draft TEXT NOT NULL, source TEXT NOT NULL,
      outcome TEXT NOT NULL, message TEXT NOT NULL, microseconds REAL NOT NULL,
      estimate REAL NOT NULL, roofline REAL NOT NULL, symptoms TEXT NOT NULL, advice TEXT NOT NULL,
      reward REAL NOT NULL, seconds REAL NOT NULL, PRIMARY KEY (run, number));
INSERT INTO attempts VALUES(1,0,0,'original','',replace('import pavo as pv\n\nN = pv.dims("N")\n\n@pv.kernel(warps=4)\ndef double(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):\n    pv.tag(x, lambda i: pv.Tag(i=i))\n    pv.ensures(y, lambda i: pv.Tag(i=i))\n    for i in pv.grid(pv.cdiv(N, 32)):\n        pv.store(y.tile(i * 32, 32), 2 * pv.load(x.tile(i * 32, 32)))\n','\n',char(10)),replace('import pavo as pv\n\nN = pv.dims("N")\n\n@pv.kernel(warps=4)\ndef double(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):\n    pv.tag(x, lambda i: pv.Tag(i=i))\n    pv.ensures(y, lambda i: pv.Tag(i=i))\n    for i in pv.grid(pv.cdiv(N, 32)):\n        pv.store(y.tile(i * 32, 32), 2 * pv.load(x.tile(i * 32, 32)))\n','\n',char(10)),'passed','',185.34923947448299941,0.0,23.880597014925374565,'latency','',0.4000000000000000222,0.01378658200000000035);
INSERT INTO attempts VALUES(1,1,0,'rewrites','vector_access:bytes=64',replace('import pavo as pv\n\nN = pv.dims("N")\n\n@pv.kernel(warps=4)\ndef double_plain(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):\n    pv.tag(x, lambda i: pv.Tag(i=i))\n    pv.ensures(y, lambda i: pv.Tag(i=i))\n    for i in pv.grid(pv.cdiv(N, 32)):\n        pv.store(y.tile(i * 32, 32), 2 * pv.load(x.tile(i * 32, 32)))\n\n\n@pv.kernel(warps=4, fallback=double_plain)\ndef double(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], BLOCK: pv.Const = 2048):\n    pv.tag(x, lambda i: pv.Tag(i=i))\n    pv.ensures(y, lambda i: pv.Tag(i=i))\n    for i in pv.grid(pv.cdiv(N, BLOCK)):\n        pv.store(y.tile(i * BLOCK, BLOCK), 2 * pv.load(x.tile(i * BLOCK, BLOCK)))\n','\n',char(10)),replace('import pavo as pv\n\nN = pv.dims("N")\n\n@pv.kernel(warps=4)\ndef double_plain(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):\n    pv.tag(x, lambda i: pv.Tag(i=i))\n    pv.ensures(y, lambda i: pv.Tag(i=i))\n    for i in pv.grid(pv.cdiv(N, 32)):\n        pv.store(y.tile(i * 32, 32), 2 * pv.load(x.tile(i * 32, 32)))\n\n\n@pv.kernel(warps=4, fallback=double_plain)\ndef double(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], BLOCK: pv.Const = 2048):\n    pv.tag(x, lambda i: pv.Tag(i=i))\n    pv.ensures(y, lambda i: pv.Tag(i=i))\n    for i in pv.grid(pv.cdiv(N, BLOCK)):\n        pv.store(y.tile(i * BLOCK, BLOCK), 2 * pv.load(x.tile(i * BLOCK, BLOCK)))\n','\n',char(10)),'passed','',27.036843788457613157,27.009820458586037972,23.880597014925374565,'memory traffic','',0.9636534119845278079,0.41303749000000000712);
CREATE TABLE guidance (
      id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, text TEXT NOT NULL);
COMMIT;
PRAGMA application_id = 1346459215;
PRAGMA user_version = 1;
