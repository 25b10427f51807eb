import{At as e,C as t,Ct as n,D as r,F,Ir as a,Mr as o,Ot as s,S,_,cn as u,gt as d,kt as f,nn as p,pt as m,rn as h,tr as g,ut as l,vn as v,wt as b,y}from"./index-aouIWIWC.js";import{t as x}from"./Bench-DSZSylRK.js";import{n as c,r as C,t as w}from"./useDocumentDraft-Cg5dmsDi.js";import{i,n as E,r as D,t as O}from"./usePreview-CpgzFsIH.js";import{t as k}from"./values-kF6eGAHT.js";import{t as A}from"./Review-DUmyImbt.js";import{n as j,t as M}from"./ReadOnly-qyKU4UaL.js";import{t as N}from"./SaveBar-DMz9Kdvg.js";import{t as P}from"./Snippet-BWV3tlWr.js";var T=a(o(),1),I=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: my-template
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,L=[`spec`,`version`],R=[`spec`,`comment`];function z(e,t){let n=new C(e).with(L,String(t)).with(R,void 0),[,r]=n.linesOf(L);return n.text.split(`
`).toSpliced(r,0,`  comment: ""`).join(`
`)}var B=g();function V(){let{name:n,version:r}=e({from:`/edit/template`}),[a,o]=[l(`template`,n,I,Number(r??0)),m()],_=`template ${n??``} ${r??``}`,[u,d]=[F(`publish`),j(`template`,n)];return B.jsx(y,{title:n?`New version of ${n}`:`New template`,under:n?B.jsx(s,{to:`/templates/$name`,params:{name:n},children:n}):B.jsx(s,{to:`/templates`,children:`Templates`}),children:d?B.jsx(M,{lock:d}):u?B.jsx(t,{query:o,children:e=>B.jsx(t,{query:a,children:t=>B.jsx(H,{id:_,of:n,stored:t,templates:e},_)})}):B.jsx(S,{children:`Writing a template takes the role author.`})})}function H({id:e,of:r,stored:F,templates:a}){let o=Math.max(0,...a.filter(({metadata:e})=>e.name===r).map(({spec:e})=>e.version)),s=r?o+1:void 0,{draft:S,text:m,base:h,lost:g,set:y,setText:j}=function(e,t,n){let r=w(e,t),{text:F,base:a}=T.useMemo(()=>n?function(e,t,n){let r=new C(t),F=r.textAt(L);if(F===String(n))return{text:e,base:t};let a=new C(e);return!a.readable||!r.readable?{text:e,base:t}:{text:a.textAt(L)===F?a.with(L,String(n)).text:e,base:r.with(L,String(n)).text}}(r.text,r.base,n):{text:r.text,base:r.base},[r.text,r.base,n]);return{...r,text:F,base:a,setText:e=>r.set(e,a)}}(e,T.useMemo(()=>s?z(F,s):F,[F,s]),s),M=l(`template`,r,I,o),P=T.useMemo(()=>s&&M.data?z(M.data,s):h,[M.data,s,h]),[R,V]=T.useState({}),[H,W]=T.useState({}),[G,K]=T.useState(),q=f(),J=E(e=>({text:m,values:k(R,e),searches:H}),async({text:e,values:t,searches:r},F)=>{let a={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return b(d.POST(`/v1/previews/cluster`,{signal:F,body:{cluster:a,searches:r,draft:await n(e)}}))}),Y=new C(m).textAt([`metadata`,`name`]),X=a.some(({metadata:e,status:t})=>e.name===Y&&t.clusters>0),Z=e=>()=>void n(m).then(t=>K({file:t,publish:e})),Q={what:`${r} v${o}`,base:h,mine:m,theirs:Y===r?P:h};return B.jsxs(B.Fragment,{children:[B.jsx(c,{...Q,onMerge:y}),B.jsxs(`div`,{className:`split`,children:[B.jsx(x,{text:m,onChange:j,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:J.answer}),B.jsx(_,{title:`Preview`,children:B.jsx(D,{preview:J,children:e=>B.jsxs(p,{defaultValue:`form`,children:[B.jsxs(p.List,{mb:`md`,children:[B.jsx(p.Tab,{value:`form`,children:`Form`}),B.jsx(p.Tab,{value:`manifests`,children:`Manifests`})]}),B.jsxs(p.Panel,{value:`form`,children:[e.length===0&&B.jsx(v,{c:`dimmed`,children:`There are no fields to show.`}),B.jsx(i,{entries:e,values:R,errors:O(J.answer),onChange:({key:e},t)=>V({...R,[e]:t}),onSearch:(e,t)=>W({...H,[e]:t})})]}),B.jsx(p.Panel,{value:`manifests`,children:B.jsx(U,{preview:J})})]})})})]}),B.jsxs(N,{draft:S,lost:g,children:[B.jsx(u,{variant:`filled`,onClick:Z(!0),children:`Publish…`}),X&&B.jsx(u,{onClick:Z(!1),children:`What would this draft do to the fleet?`})]}),G&&(G.publish?B.jsx(A,{title:`Publish ${Y}`,verb:`Publish`,change:{files:[G.file]},onClose:()=>K(void 0),onStarted:S.discard,onReleased:()=>void q({to:`/templates/$name`,params:{name:Y}}),children:B.jsx(t,{query:M,children:()=>B.jsx(c,{...Q})})}):B.jsx(A,{title:`If all its clusters moved to this draft`,change:{files:[G.file],upgrade:{}},onClose:()=>K(void 0)}))]})}function U({preview:{answer:e,pending:t}}){if(!e)return B.jsx(v,{c:`dimmed`,children:`They appear again once a preview succeeds.`});let n=e.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`;return B.jsxs(h,{gap:`xs`,"aria-busy":t,children:[B.jsx(v,{c:`dimmed`,children:t?`Updating… This is from before your latest edit.`:n}),B.jsx(r,{problems:e.problems?.map(e=>({...e,cluster:void 0}))}),e.sections?.map(({name:e,yaml:t})=>B.jsx(P,{label:e,text:`# ${e}
${t}`},e))]})}export{V as TemplateEditor};