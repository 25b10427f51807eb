import{An as e,Bt as t,C,Ft as S,Gr as d,H,Ht as o,It as s,N,O,Ot as u,T,Tt as f,Vt as p,Yr as m,bn as h,hn as g,k,mn as v,mr as y,xt as b}from"./index-DjA4pFiV.js";import{t as x}from"./Bench-Dzn0dU2Y.js";import{n,r,t as w}from"./useDocumentDraft-BSBqikyB.js";import{i,n as E,r as D,t as l}from"./usePreview-DbTZWPtV.js";import{t as _}from"./values-kF6eGAHT.js";import{t as A}from"./Review-3HBw4Gi4.js";import{n as j,t as M}from"./ReadOnly-MsoXJsI9.js";import{t as c}from"./SaveBar-DQmKyl75.js";import{t as P}from"./Snippet-mV5hljgQ.js";var F=m(d(),1),I=`apiVersion: slipway.dev/v1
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
`,L=[`spec`,`version`],R=[`spec`,`comment`];function z(e,t){let C=new r(e).with(L,String(t)).with(R,void 0),[,S]=C.linesOf(L);return C.text.split(`
`).toSpliced(S,0,`  comment: ""`).join(`
`)}var B=y();function V(){let{name:e,version:C}=o({from:`/edit/template`}),[S,d]=[b(`template`,e,I,Number(C??0)),f()],s=`template ${e??``} ${C??``}`,[N,u]=[H(`publish`),j(`template`,e)];return B.jsx(T,{title:e?`New version of ${e}`:`New template`,under:e?B.jsx(t,{to:`/templates/$name`,params:{name:e},children:e}):B.jsx(t,{to:`/templates`,children:`Templates`}),children:u?B.jsx(M,{lock:u}):N?B.jsx(k,{query:d,children:t=>B.jsx(k,{query:S,children:C=>B.jsx(a,{id:s,of:e,stored:C,templates:t},s)})}):B.jsx(O,{children:`Writing a template takes the role author.`})})}function a({id:t,of:d,stored:H,templates:o}){let N=Math.max(0,...o.filter(({metadata:e})=>e.name===d).map(({spec:e})=>e.version)),O=d?N+1:void 0,{draft:T,text:f,base:m,lost:g,set:y,setText:j}=function(e,t,C){let S=w(e,t),{text:d,base:H}=F.useMemo(()=>C?function(e,t,C){let S=new r(t),d=S.textAt(L);if(d===String(C))return{text:e,base:t};let H=new r(e);return!H.readable||!S.readable?{text:e,base:t}:{text:H.textAt(L)===d?H.with(L,String(C)).text:e,base:S.with(L,String(C)).text}}(S.text,S.base,C):{text:S.text,base:S.base},[S.text,S.base,C]);return{...S,text:d,base:H,setText:e=>S.set(e,H)}}(t,F.useMemo(()=>O?z(H,O):H,[H,O]),O),M=b(`template`,d,I,N),P=F.useMemo(()=>O&&M.data?z(M.data,O):m,[M.data,O,m]),[R,V]=F.useState({}),[a,W]=F.useState({}),[G,K]=F.useState(),q=p(),J=E(e=>({text:f,values:_(R,e),searches:a}),async({text:e,values:t,searches:C},d)=>{let H={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return s(u.POST(`/v1/previews/cluster`,{signal:d,body:{cluster:H,searches:C,draft:await S(e)}}))}),Y=new r(f).textAt([`metadata`,`name`]),X=o.some(({metadata:e,status:t})=>e.name===Y&&t.clusters>0),Z=e=>()=>void S(f).then(t=>K({file:t,publish:e})),Q={what:`${d} v${N}`,base:m,mine:f,theirs:Y===d?P:m};return B.jsxs(B.Fragment,{children:[B.jsx(n,{...Q,onMerge:y}),B.jsxs(`div`,{className:`split`,children:[B.jsx(x,{text:f,onChange:j,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:J.answer}),B.jsx(C,{title:`Preview`,children:B.jsx(D,{preview:J,children:t=>B.jsxs(v,{defaultValue:`form`,children:[B.jsxs(v.List,{mb:`md`,children:[B.jsx(v.Tab,{value:`form`,children:`Form`}),B.jsx(v.Tab,{value:`manifests`,children:`Manifests`})]}),B.jsxs(v.Panel,{value:`form`,children:[t.length===0&&B.jsx(e,{c:`dimmed`,children:`There are no fields to show.`}),B.jsx(i,{entries:t,values:R,errors:l(J.answer),onChange:({key:e},t)=>V({...R,[e]:t}),onSearch:(e,t)=>W({...a,[e]:t})})]}),B.jsx(v.Panel,{value:`manifests`,children:B.jsx(U,{preview:J})})]})})})]}),B.jsxs(c,{draft:T,lost:g,children:[B.jsx(h,{variant:`filled`,onClick:Z(!0),children:`Publish…`}),X&&B.jsx(h,{onClick:Z(!1),children:`What would this draft do to the fleet?`})]}),G&&(G.publish?B.jsx(A,{title:`Publish ${Y}`,verb:`Publish`,change:{files:[G.file]},onClose:()=>K(void 0),onStarted:T.discard,onReleased:()=>void q({to:`/templates/$name`,params:{name:Y}}),children:B.jsx(k,{query:M,children:()=>B.jsx(n,{...Q})})}):B.jsx(A,{title:`If all its clusters moved to this draft`,change:{files:[G.file],upgrade:{}},onClose:()=>K(void 0)}))]})}function U({preview:{answer:t,pending:C}}){if(!t)return B.jsx(e,{c:`dimmed`,children:`They appear again once a preview succeeds.`});let S=t.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`;return B.jsxs(g,{gap:`xs`,"aria-busy":C,children:[B.jsx(e,{c:`dimmed`,children:C?`Updating… This is from before your latest edit.`:S}),B.jsx(N,{problems:t.problems?.map(e=>({...e,cluster:void 0}))}),t.sections?.map(({name:e,yaml:t})=>B.jsx(P,{label:e,text:`# ${e}
${t}`},e))]})}export{V as TemplateEditor};